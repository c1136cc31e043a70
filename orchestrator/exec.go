package orchestrator

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/sandbox"
)

// Command is a command that the user chose, not a model. Its streams are as in sandbox.Spec.
type Command struct {
	Argv           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal also lifts the time-out.
	Terminal <-chan sandbox.WindowSize
	// ModelGateway serves the run's Model, which must be from NewModel, on the command's loopback and under the run's
	// Budget. The command finds it in OPENAI_BASE_URL, and never holds the key.
	ModelGateway bool
}

// Exec runs one command, with a /tmp and a $HOME of its own. Its output is not redacted. Each limit that it
// hits and each connection that it is refused is also a notice in the journal.
func (r *Run) Exec(ctx context.Context, c Command) (sandbox.Result, error) {
	if len(c.Argv) == 0 {
		return sandbox.Result{}, optionsError(errors.New("there is no command to run"))
	}
	ctx, stop := r.within(ctx)
	defer stop()
	defer r.root.rest()
	// A closed stdout is the caller's affair, not a failure of the sandbox.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	typed := command{source: fromUser, spec: container.Spec{
		Argv: c.Argv, Stdin: c.Stdin, Stdout: cancelOnError(c.Stdout, cancel), Stderr: cancelOnError(c.Stderr, cancel), Terminal: container.Sizes(c.Terminal),
	}}
	if c.ModelGateway {
		if err := r.lendModel(&typed); err != nil {
			return sandbox.Result{}, err
		}
	}
	var result ending
	err := r.recorded(ctx, func() (err error) {
		result, err = r.root.execute(ctx, typed)
		r.warn(append(r.limitNotes(result.Result), result.refusals...)...)
		return err
	})
	return publicResult(result.Result), err
}

func quoteArgv(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		var err error
		if words[i], err = syntax.Quote(arg, syntax.LangBash); err != nil {
			words[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(words, " ")
}

func cancelOnError(w io.Writer, cancel context.CancelCauseFunc) io.Writer {
	if w == nil {
		return nil
	}
	return cancellingWriter{w, cancel}
}

type cancellingWriter struct {
	w      io.Writer
	cancel context.CancelCauseFunc
}

func (c cancellingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	if err != nil {
		c.cancel(err)
	}
	return n, err
}
