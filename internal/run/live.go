package run

import (
	"io"

	"github.com/nestbox/nestbox/internal/base/plaintext"
	"github.com/nestbox/nestbox/internal/container"
)

// showLive also gives a command's output to the Executor's Output. Call flush once all of it has been written.
func (e *Executor) showLive(x *execution, spec *container.Spec) (flush func()) {
	if e.Output == nil || spec.Stdout == nil || x.service != nil || x.Origin.treatment().shown {
		return func() {}
	}
	// The display must know of the command first. A failure of the reader ends the run.
	_ = e.Log.Flush(e.Life.Context())
	// A secret may become whole only once the escape sequences inside it are gone.
	live := e.Redactor.Writer(textWriter(func(text string) { e.Output(x.agent.ID, x.Call, text) }))
	spec.Stdout = io.MultiWriter(spec.Stdout, plaintext.Strip(live))
	return func() { _ = live.Flush() }
}
