package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/conversation"
	"github.com/nestbox/nestbox/internal/run/verify"
)

// Run is one tree of agents under one budget, with one journal. Its methods are called one at a time, and each returns
// when Options.Events has all events so far.
type Run struct {
	id    string
	began time.Time
	life  run.Life
	log   *journal.Writer
	from  recordings
	// mapResumed is set once the Map of a resumed run has been seen to its end.
	mapResumed bool
	check      verify.Check
	// checked says that the last result was put to the command of a check.
	checked bool

	// workers is nil unless the run is on a cluster.
	workers      *workers
	supervisor   *run.Supervisor
	root         *run.Root
	chat         *run.Chat
	conversation *conversation.Conversation
	// stopListed, if set, ends the services of Options.Services.
	stopListed func()
	// closers release what Start has opened, in order.
	closers []func() error
}

// ID names the run's journal and is the label nestbox.run of its containers.
func (r *Run) ID() string { return r.id }

// Err returns why the run cannot go on, or nil while another Turn is possible.
func (r *Run) Err() error { return r.life.Err() }

// End removes the run's containers and closes the journal, with the status that reason gives: nil is success.
// It returns only errors of its own.
func (r *Run) End(reason error) error {
	problems := &multierror.Error{ErrorFormat: func(errs []error) string { return errors.Join(errs...).Error() }}
	if r.root != nil {
		problems = multierror.Append(problems, r.root.StopServices(context.Background()))
	}
	if r.stopListed != nil {
		r.stopListed()
	}
	if r.root != nil {
		r.supervisor.Executor.CloseMCP(r.root.Agent)
	}
	r.life.Fail(errors.New("the run has ended"))
	problems = multierror.Append(problems, r.closeAll())
	end := r.endEvent(cmp.Or(reason, r.log.Flush(context.Background())))
	for _, err := range []error{r.log.Append(journal.Root, end), r.log.Close()} {
		// The journal's failure may be what ended the run.
		if !errors.Is(reason, err) {
			problems = multierror.Append(problems, err)
		}
	}
	return problems.ErrorOrNil()
}

func (r *Run) closeAll() error {
	var problems []error
	for _, release := range r.closers {
		problems = append(problems, release())
	}
	return errors.Join(problems...)
}

func (r *Run) endEvent(reason error) *journal.RunEnd {
	end := &journal.RunEnd{Outcome: run.OutcomeOf("", reason), DurationMS: time.Since(r.began).Milliseconds()}
	end.Checked = r.checked
	// Start may have failed before there were any agents.
	if s := r.supervisor; s != nil {
		end.Answer, end.Usage, end.Subagents = r.chat.Answer(), s.Meter.Used(), s.Started()
		end.Commands, end.Refused = s.Executor.Counts()
	}
	return end
}

// call returns the context of one of the Run's methods, which also ends with the run. The method defers done with its
// error, to which that adds a failure of the reader of the events.
func (r *Run) call(ctx context.Context) (_ context.Context, done func(*error)) {
	return within(ctx, r.life, r.log)
}

func within(outer context.Context, life run.Life, log *journal.Writer) (context.Context, func(*error)) {
	ctx, cancel := life.Within(outer)
	return ctx, func(err *error) {
		cancel()
		// A reader that is stuck must not hold up an interruption, whose last events a healthy one gets at once.
		waiting, giveUp := context.WithCancelCause(context.WithoutCancel(outer))
		defer giveUp(nil)
		stop := context.AfterFunc(outer, func() {
			time.AfterFunc(time.Second, func() { giveUp(context.Cause(outer)) })
		})
		defer stop()
		*err = cmp.Or(*err, log.Flush(waiting))
	}
}

// flush waits until the reader of the events has them all, so that what is written next comes after them. A failure of
// the reader ends the run.
func flush(log *journal.Writer) { _ = log.Flush(context.Background()) }
