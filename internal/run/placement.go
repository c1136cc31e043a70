package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	// maxRepeats bounds how often work starts again after a worker has failed it.
	maxRepeats = 3
	// When maxGivenUp tasks in a row have used up their repeats, the fault is not theirs, and the run ends.
	maxGivenUp = 5
)

// ErrLost is the kind of error of work that a worker has failed, and that is not done again.
var ErrLost = errors.New("its worker failed")

// placement describes work that needs nothing but what this machine has, and so can be done on any worker.
type placement struct {
	agent string
	// what names the work for the user. It is empty for the agent's whole task.
	what string
	// visit puts it on the home at once, and not in the queue for a seat. seat, if set, is that of the first try.
	visit bool
	seat  *fleet.Seat
	// alone says that it does not reach the listed services.
	alone bool
}

// movable reports whether a task gets a seat of its own. One that is part of another stays with that.
func (s *Supervisor) movable(a *Agent, t Task) bool {
	return s.Executor.Fleet != nil && a.seat == nil &&
		(t.Isolation == Private || t.Isolation == ReadOnly && t.Base != snapshot.Hash{})
}

// admit waits until an agent may begin. It returns the seat of a task that is movable, for Task.seat.
func (s *Supervisor) admit(ctx context.Context, a *Agent, t Task) (*fleet.Seat, error) {
	if s.movable(a, t) {
		return s.seatFor(ctx, placement{}, nil)
	}
	return nil, cmp.Or(a.slot.take(ctx), ctx.Err())
}

// tryOnWorkers is tryHere on a worker that has room, and again on another if that one fails.
func (s *Supervisor) tryOnWorkers(ctx context.Context, a *Agent, t Task) Attempt {
	attempt, parent := Attempt{Agent: a.ID, Worker: a.ID, Began: time.Now()}, a.Parent
	t.model = new(s.modelFor(a, t))
	var err error
	if t.Base == (snapshot.Hash{}) {
		t.Base, err = parent.Workspace.Freeze(ctx)
	}
	if err == nil {
		err = s.onWorkers(ctx, placement{agent: a.ID, seat: t.seat}, func(seat *fleet.Seat, repeats int) error {
			defer a.Rest()
			a.seat, a.slot.pool, t.repeats = seat, seat.Slots, repeats
			a.Workspace, a.Shell, a.Services = parent.Workspace, t.Shell, parent.Services.ForSubagent()
			if replay := t.model.replay; replay != nil {
				replay.player.Rewind()
			}
			began := attempt.Began
			attempt = s.tryHere(seat.Context(), a, t)
			if t.started {
				attempt.Began = began
			}
			t.started = true
			return attempt.Err
		})
	}
	if !t.started {
		s.Log.Record(a.ID, startEvent(a, mounts.Private, t))
	}
	attempt.Err = err
	return attempt
}

// onWorkers does work on a seat, and again on a new one each time that a worker fails it, as far as that is safe.
func (s *Supervisor) onWorkers(ctx context.Context, p placement, work func(seat *fleet.Seat, repeats int) error) error {
	var failed *fleet.Worker
	for repeats := 0; ; repeats++ {
		seat, err := s.seatFor(ctx, p, failed)
		if err != nil {
			return err
		}
		if p.alone {
			err = work(seat, repeats)
		} else {
			err = s.withListed(ctx, seat, func() error { return work(seat, repeats) })
		}
		seat.Notice(err)
		seat.Leave()
		failure := seat.Failure()
		if err == nil || failure == nil {
			s.givenUp.Store(0)
			return err
		}
		if stopped := cmp.Or(context.Cause(ctx), s.Life.Err()); stopped != nil {
			return stopped
		}
		again := s.mayRepeat(seat, repeats)
		if p.what == "" {
			s.Log.Record(p.agent, &journal.AgentLost{Worker: failure.Worker, Why: failure.Why, Again: again})
		}
		if !again {
			return s.giveUp(failure, repeats)
		}
		s.Log.Notice(p.agent, fmt.Sprintf("%s starts again, since %v", cmp.Or(p.what, "the task"), failure))
		p.seat, failed = nil, seat.Worker
	}
}

// seatFor ends the run if no worker can be had, so that a resume does the work that is left.
func (s *Supervisor) seatFor(ctx context.Context, p placement, avoid *fleet.Worker) (seat *fleet.Seat, err error) {
	switch {
	case p.seat != nil:
		return p.seat, nil
	case p.visit:
		seat, err = s.Executor.Fleet.Visit(ctx)
	default:
		seat, err = s.Executor.Fleet.Place(ctx, avoid)
	}
	if err != nil {
		return nil, s.Life.SandboxFailed(ctx, err)
	}
	return seat, nil
}

// mayRepeat reports whether work that has been repeated so often starts again. seat may be nil.
func (s *Supervisor) mayRepeat(seat *fleet.Seat, repeats int) bool {
	return seat != nil && seat.Failure() != nil && repeats < maxRepeats && (s.RepeatLost || !seat.WentOut())
}

func (s *Supervisor) giveUp(failure *fleet.Failure, repeats int) error {
	if repeats < maxRepeats {
		return WithKind(ErrLost, fmt.Errorf("%s; the task had used the network, so it is not repeated unless "+
			"you give --repeat-lost", failure.Error()))
	}
	err := fmt.Errorf("%s; that was the last of %d tries", failure.Error(), repeats+1)
	if s.givenUp.Add(1) >= maxGivenUp {
		s.Life.Fail(SandboxError(fmt.Errorf("%d tasks in a row have failed on every worker that they tried: %w",
			maxGivenUp, err)))
	}
	return WithKind(ErrLost, err)
}

// site returns where the agent's copies are made, or nil for where its workspace is.
func (a *Agent) site() *workspace.Site {
	if a.seat == nil {
		return nil
	}
	return a.seat.Site
}

// RunnerOf returns what runs containers where an agent's workspace is.
func (e *Executor) RunnerOf(a *Agent) container.Runner {
	if e.Fleet == nil {
		return e.Runner
	}
	return seatedRunner{a.Workspace.Runner(), a.seat}
}

// seatedRunner stops a whole task when the worker fails any of its containers, such as a subagent's or a service's.
type seatedRunner struct {
	container.Runner
	seat *fleet.Seat
}

func (r seatedRunner) Run(ctx context.Context, spec container.Spec) (container.Result, error) {
	result, err := r.Runner.Run(ctx, spec)
	r.seat.Notice(err)
	return result, err
}
