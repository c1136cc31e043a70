package orchestrator

import (
	"context"
	"errors"
	"io"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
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
	// Budget. The command finds it in OPENAI_BASE_URL and ANTHROPIC_BASE_URL, and never holds the key.
	ModelGateway bool
	// FailIfSpent makes Exec return ErrBudget if the gateway has refused a call for the Budget's sake, however the
	// command then ends.
	FailIfSpent bool
}

// Exec runs one command, with a /tmp and a $HOME of its own. Its output is not redacted. Each limit that it
// hits and each connection that it is refused is also a notice in the journal.
func (r *Run) Exec(ctx context.Context, c Command) (_ sandbox.Result, err error) {
	if len(c.Argv) == 0 {
		return sandbox.Result{}, optionsError(errors.New("there is no command to run"))
	}
	ctx, done := r.call(ctx)
	defer done(&err)
	defer r.root.Agent.Rest()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	command := run.Command{Origin: run.FromUser, Spec: container.Spec{
		Argv: c.Argv, Stdin: c.Stdin, Terminal: container.Sizes(c.Terminal),
		Stdout: run.CancelOnError(c.Stdout, cancel), Stderr: run.CancelOnError(c.Stderr, cancel),
	}}
	var relay *run.Relay
	if c.ModelGateway {
		if err := r.supervisor.Gateway.Check(); err != nil {
			return sandbox.Result{}, err
		}
		relay = r.supervisor.AddGateway(r.root.Agent, &command)
	}
	var outcome run.Outcome
	err = r.root.Do(ctx, func() (err error) {
		outcome, err = r.supervisor.Executor.Run(ctx, r.root.Agent, command)
		r.log.Notice(journal.Root, outcome.Notes()...)
		return err
	})
	if err == nil && c.FailIfSpent {
		err = relay.Closed()
	}
	return publicResult(outcome.Result), err
}
