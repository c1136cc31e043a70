package docker

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/docker/docker/api/types/build"

	"github.com/nestbox/nestbox/internal/base/stall"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/image/archive"
)

// upload starts a build with the context that write produces, and gives follow the engine's messages. Over a link, it
// fails if the context stands still on its way. The build itself may be silent for as long as it likes.
func (e *Engine) upload(
	ctx context.Context, options build.ImageBuildOptions, write func(io.Writer) error, follow func(io.Reader) error,
) error {
	ctx, watch, stop := stall.Start(ctx)
	defer stop()
	stream, w := io.Pipe()
	defer stream.Close()
	go func() {
		var out io.Writer = w
		if e.isBehindLink() {
			out = watch.Writer(w)
		}
		_ = w.CloseWithError(write(out))
		watch.Rest()
	}()
	response, err := e.api.ImageBuild(ctx, stream, options)
	if err == nil {
		defer response.Body.Close()
		err = follow(response.Body)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// compressed returns write, or over a link the same with gzip.
func (e *Engine) compressed(write func(io.Writer) error) func(io.Writer) error {
	if !e.isBehindLink() {
		return write
	}
	return func(w io.Writer) error {
		compressor := archive.NewCompressor(w)
		if err := write(compressor); err != nil {
			return err
		}
		return compressor.Close()
	}
}

// recipeContext returns what writes a recipe's build context. The guest crosses a link once: later images take it from
// the first. It is also compressed only once, whatever the number of engines.
func (e *Engine) recipeContext(ctx context.Context, r image.Recipe, native bool) (func(io.Writer) error, error) {
	overLink := e.isBehindLink() && r.Guest.Path != ""
	if source := e.supply.guest.Load(); overLink && native && source != nil {
		r, overLink = r.WithGuestOf(*source), false
	}
	files, err := r.Files()
	if err != nil {
		return nil, err
	}
	if !overLink {
		return e.compressed(func(w io.Writer) error { return image.WriteContext(w, files, r.Guest) }), nil
	}
	store, _, err := e.archives(ctx)
	if err != nil {
		return nil, err
	}
	key := "guest " + r.Guest.ID
	_, err = store.Once(ctx, key, func() error {
		return piped(func(w io.Writer) error { return image.WriteContext(w, nil, r.Guest) },
			func(stream io.Reader) error { return store.Put(stream, key) })
	})
	guest := store.Get(key)
	if guest == nil {
		return nil, errors.Join(errors.New("cannot compress the guest"), err)
	}
	return func(w io.Writer) error {
		return piped(func(w io.Writer) error { return image.WriteContext(w, files, image.Binary{}) },
			func(rest io.Reader) error { return guest.Write(w, rest) })
	}, nil
}

// piped gives use what write produces.
func piped(write func(io.Writer) error, use func(io.Reader) error) error {
	stream, w := io.Pipe()
	defer stream.Close()
	go func() { _ = w.CloseWithError(write(w)) }()
	return use(stream)
}
