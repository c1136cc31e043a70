package dockerhost

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/docker/docker/pkg/jsonmessage"
	"golang.org/x/term"
)

// showProgress reads a pull's stream to its end, and returns the error in it if
// there is one. out may be nil.
func showProgress(stream io.Reader, out io.Writer, ref string) error {
	if out == nil {
		out = io.Discard
	}
	// A display that cannot be written to is no reason to give up a pull.
	say := func(line string) { _, _ = fmt.Fprintln(out, line) }
	say("Pulling " + ref)

	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		return drawBars(stream, f)
	}
	return eachMessage(stream, func(m jsonmessage.JSONMessage) {
		switch {
		case m.Status == "Pull complete":
			say(m.ID + ": " + m.Status)
		case strings.HasPrefix(m.Status, "Status: "):
			say(strings.TrimPrefix(m.Status, "Status: "))
		}
	})
}

// drawBars leaves the drawing to the engine's library but not the verdict: the
// library overlooks an error that comes without its details.
func drawBars(stream io.Reader, terminal *os.File) error {
	r, w := io.Pipe()
	drawn := make(chan struct{})
	go func() {
		defer close(drawn)
		_ = r.CloseWithError(jsonmessage.DisplayJSONMessagesStream(r, terminal, terminal.Fd(), true, nil))
	}()
	enc := json.NewEncoder(w)
	err := eachMessage(stream, func(m jsonmessage.JSONMessage) { _ = enc.Encode(m) })
	_ = w.Close()
	<-drawn
	return err
}

// eachMessage calls show for every message up to the first error.
func eachMessage(stream io.Reader, show func(jsonmessage.JSONMessage)) error {
	dec := json.NewDecoder(stream)
	for {
		var m struct {
			jsonmessage.JSONMessage
			BareError string `json:"error"`
		}
		switch err := dec.Decode(&m); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the engine's answer broke off: %w", err)
		case m.Error != nil:
			return m.Error
		case m.BareError != "":
			return errors.New(m.BareError)
		}
		show(m.JSONMessage)
	}
}
