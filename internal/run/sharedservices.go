package run

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/workspace"
)

// sharedServices follows the listed services that all agents share, in a run on workers. They run on the home.
type sharedServices struct {
	restarting singleflight.Group

	mu sync.Mutex
	// up ends when a worker has failed one of them. It is nil until one starts, as is their host.
	up   context.Context
	down context.CancelCauseFunc
	host *fleet.Worker
	// stale is set from such a failure until all have been restarted.
	stale bool
}

func (s *sharedServices) state() (up context.Context, host *fleet.Worker, stale bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.up, s.host, s.stale || s.up != nil && s.up.Err() != nil
}

// begin notes that one starts, and returns what takes the error of its end.
func (s *sharedServices) begin(host *fleet.Worker) (end func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.up == nil || s.up.Err() != nil {
		s.stale = s.stale || s.up != nil
		s.up, s.down = context.WithCancelCause(host.Lost())
	}
	s.host = host
	down := s.down
	return func(err error) {
		if failure := fleet.FailureOf(err); failure != nil {
			down(failure)
		}
	}
}

// runListed runs an instance of a listed service: with its task if it has one, and otherwise on the home.
func (e *Executor) runListed(ctx context.Context, x *execution, spec container.Spec) (_ container.Result, err error) {
	if e.Fleet == nil {
		return x.listed.Runner.Run(ctx, spec)
	}
	var worker *fleet.Worker
	end := x.agent.seat.Notice
	if x.agent.seat != nil {
		worker = x.agent.seat.Worker
	} else if worker, err = e.Fleet.Home(ctx); err != nil {
		return container.Result{State: spec.State}, err
	} else {
		end = e.shared.begin(worker)
	}
	defer func() { end(err) }()
	runner, _, err := worker.Variant(ctx, x.listed.Variant())
	if err != nil {
		return container.Result{State: spec.State}, err
	}
	return runner.Run(ctx, spec)
}

// withListed does the work of a seat while the shared services are up. If they go down, that fails the seat too.
func (s *Supervisor) withListed(ctx context.Context, seat *fleet.Seat, work func() error) error {
	shared := &s.Executor.shared
	if _, _, stale := shared.state(); stale {
		_, err, _ := shared.restarting.Do("", func() (any, error) { return nil, s.restartInCopy() })
		if err != nil {
			return s.Life.SandboxFailed(ctx, err)
		}
	}
	up, _, _ := shared.state()
	if up == nil {
		return work()
	}
	defer context.AfterFunc(up, func() { seat.Notice(context.Cause(up)) })()
	err := work()
	if err != nil {
		seat.Notice(s.checkListed(seat))
		seat.Notice(context.Cause(up))
	}
	return err
}

// checkListed returns an error if work on a seat may have failed for want of the shared services. A refused connection
// can be quicker than the news that their worker is lost.
func (s *Supervisor) checkListed(seat *fleet.Seat) error {
	if up, host, _ := s.Executor.shared.state(); up != nil {
		return host.Check(seat.Context())
	}
	return nil
}

// restartInCopy is restart while tasks are at work, when the root's workspace cannot move. The start commands get a
// copy of it, whose changes nobody needs a second time.
func (s *Supervisor) restartInCopy() error {
	ctx, root := s.Life.Context(), s.root
	if _, _, stale := s.Executor.shared.state(); !stale {
		return nil
	}
	return s.restart(ctx, func() error {
		tree, err := root.Files.Durable().Freeze(ctx)
		if err != nil {
			return err
		}
		seat, err := s.Executor.Fleet.Visit(ctx)
		if err != nil {
			return err
		}
		defer seat.Leave()
		a := root.Agent.forService(root.Agent.Rights, root.Agent.Shell, nil)
		files, discard, err := a.Workspace.Trial(ctx, workspace.TrialOptions{
			Name: s.newTrialName(), Tree: tree, On: seat.Site, Warn: root.warn,
		})
		if err != nil {
			return err
		}
		defer discard()
		a.Workspace, a.Services, a.seat = files, a.Services.ForSubagent(), seat
		defer a.Services.StopAll()
		return s.Executor.Restart(ctx, a)
	})
}

// restart starts the shared services anew if they are down, and then calls runStart if there are start commands.
func (s *Supervisor) restart(ctx context.Context, runStart func() error) error {
	shared := &s.Executor.shared
	if _, _, stale := shared.state(); stale {
		s.Log.Notice(journal.Root, "the listed services start again, without what they had stored")
		if err := s.root.Agent.Services.RestartListed(ctx); err != nil {
			up, _, _ := shared.state()
			return errors.Join(err, context.Cause(up))
		}
	}
	if s.Executor.Restart != nil {
		s.Log.Notice(journal.Root, "the --on-start commands run again")
		if err := runStart(); err != nil {
			return err
		}
	}
	shared.mu.Lock()
	defer shared.mu.Unlock()
	shared.stale = false
	if shared.up != nil && shared.up.Err() != nil && !s.root.Agent.Services.AnyListedRuns() {
		// They were all on demand.
		shared.up = nil
	}
	return nil
}
