// Package orchestrator runs a tree of agents. The root's loop runs in this process; every command and every
// subagent runs in a container of its own. The package holds what containers must not: the model's key, the
// budget and the journal.
package orchestrator

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/service"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mask"
)

// Run is one tree of agents under one budget, with one journal. Its methods are called one at a time.
type Run struct {
	id                string
	options           Options
	began             time.Time
	workspace         *locate.Workspace
	journal           *journal.Writer
	sandbox           *container.Pool
	masks             *mask.Tracker
	redactor          *redact.Redactor
	proxy             *egress.Proxy
	ledger            ledger
	slots             *semaphore.Weighted
	commands, refused atomic.Int64
	// services counts those that are running.
	services         atomic.Int64
	published        *service.Listeners
	approve, maxRisk risk.Tier
	deadline         *clock.Timer
	// offline is the proxy of confined commands.
	offline *egress.Proxy

	history history
	git     lentGit
	// working is the context of the root's current task.
	working       context.Context
	subagentModel agent.Model
	cutWarning    sync.Once
	tracing       sync.Mutex
	// resumed or replayed is set for a run that starts from another's journal.
	resumed, replayed *transcript.Run
	differences       atomic.Int64

	// life ends, with the reason as its cause, when the run cannot go on.
	life context.Context
	fail context.CancelCauseFunc

	root *node
	// loop and place are set by the first Turn.
	loop   *agent.Agent
	place  place
	answer string
}

// ID names the run's journal and is the label nestbox.run of its containers.
func (r *Run) ID() string { return r.id }

// Err returns why the run cannot go on, or nil while another Turn is possible.
func (r *Run) Err() error { return context.Cause(r.life) }

// End removes the run's containers and closes the journal, with the status that reason gives: nil is success.
// It returns only errors of its own.
func (r *Run) End(reason error) error {
	problems := &multierror.Error{ErrorFormat: func(errs []error) string { return errors.Join(errs...).Error() }}
	if r.published != nil {
		r.published.Close()
	}
	if r.options.KeepServices && r.root.services.used() {
		// What they have written since the last turn is the run's too.
		problems = multierror.Append(problems, r.recorded(context.Background(), func() error {
			r.root.services.stopAll()
			return nil
		}))
		r.root.services.stopAll()
	}
	r.fail(errors.New("the run has ended"))
	if r.sandbox != nil {
		if err := r.sandbox.Close(); err != nil {
			problems = multierror.Append(problems, sandboxError(err))
		}
	}
	if problems = multierror.Append(problems, r.closeHistory()); r.git.release != nil {
		problems = multierror.Append(problems, r.git.release())
	}
	if r.masks != nil {
		r.masks.Close()
	}
	usage, subagents := r.ledger.totals()
	err := r.journal.Append(journal.Root, &journal.RunEnd{
		Outcome: outcome(r.answer, reason), Usage: usage, Subagents: subagents, Commands: int(r.commands.Load()),
		Refused:    int(r.refused.Load()),
		DurationMS: time.Since(r.began).Milliseconds(),
	})
	if errors.Is(reason, err) {
		// The journal's failure is what ended the run.
		err = nil
	}
	closeErr := r.journal.Close()
	if errors.Is(reason, closeErr) {
		closeErr = nil
	}
	return multierror.Append(problems, err, closeErr).ErrorOrNil()
}

// within returns a context that also ends with the run.
func (r *Run) within(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if err := r.Err(); err != nil {
		cancel(err)
	}
	stop := context.AfterFunc(r.life, func() { cancel(r.Err()) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// record appends to the journal. Nothing may happen off the record, so a failure ends the run.
func (r *Run) record(agent string, event journal.Event) {
	if err := r.journal.Append(agent, event); err != nil {
		r.fail(err)
	}
}

// flush waits for the reader of the events. If that fails, the run has ended when flush returns.
func (r *Run) flush() { _ = r.journal.Flush(context.Background()) }

func (r *Run) warn(texts ...string) {
	for _, text := range texts {
		r.record(journal.Root, &journal.Notice{Text: text})
	}
}

// sandboxFailed ends the run, unless err only follows from the end of ctx. It returns the error to pass on.
func (r *Run) sandboxFailed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.fail(sandboxError(err))
	return r.Err()
}
