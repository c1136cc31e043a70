package dockerhost

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"

	"github.com/nestbox/nestbox/internal/base/stall"
)

// Save gives use the tar archive of the image with an id. It fails if the transfer stands still.
func (e *Engine) Save(ctx context.Context, id string, use func(io.Reader) error) error {
	api := e.Client
	if e.IsWorker() {
		// A worker's relay compresses the archive if this is the first call of a connection.
		fresh, err := client.NewClientWithOpts(append(workerOptions(e.dial), client.WithVersion(e.ClientVersion()))...)
		if err != nil {
			return err
		}
		defer fresh.Close()
		api = fresh
	}
	ctx, watch, stop := stall.Start(ctx)
	defer stop()
	watch.Moved()
	stream, err := api.ImageSave(ctx, []string{id})
	if err == nil {
		defer stream.Close()
		err = use(watch.Reader(stream))
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Load gives the engine the archive that write produces, which Save has made and which may be compressed. It returns
// the image's id there. It fails if the transfer stands still.
func (e *Engine) Load(ctx context.Context, write func(io.Writer) error) (id string, err error) {
	ctx, watch, stop := stall.Start(ctx)
	defer stop()
	archive, w := io.Pipe()
	defer archive.Close()
	go func() { _ = w.CloseWithError(write(watch.Writer(w))) }()
	// The engine's progress shows that it is still at work once it has everything.
	response, err := e.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(false))
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	var unpacking error
	err = eachMessage(watch.Reader(response.Body), func(m jsonmessage.JSONMessage) {
		text := strings.TrimSpace(m.Stream)
		if strings.HasPrefix(text, "Loaded image") {
			id = text[strings.LastIndexByte(text, ' ')+1:]
		} else if strings.HasPrefix(text, "Error unpacking") {
			// The containerd store reports this as progress.
			unpacking = errors.New(text)
		}
	})
	if err = cmp.Or(err, unpacking); err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	} else if id == "" {
		return "", errors.New("the engine did not say that it has loaded an image")
	}
	return id, nil
}
