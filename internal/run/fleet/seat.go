package fleet

import (
	"context"
	"sync/atomic"
)

// Seat is one task's place on a worker, which its subagents, checks and services share. It is safe for concurrent use.
type Seat struct {
	*Worker
	ctx     context.Context
	stop    context.CancelCauseFunc
	unwatch func() bool
	visit   bool
	round   int
	// wentOut is set once the task may have had an effect outside the sandbox.
	wentOut atomic.Bool
}

// newSeat is called with the Fleet's mu held.
func newSeat(ctx context.Context, w *Worker, visit bool) *Seat {
	s := &Seat{Worker: w, visit: visit, round: w.round}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	s.unwatch = context.AfterFunc(w.life, func() { s.stop(context.Cause(w.life)) })
	return s
}

// Context is that of the task's work. It ends with a *Failure if the worker fails the task.
func (s *Seat) Context() context.Context { return s.ctx }

// Notice stops the task if err is a Failure, which must not pass for a result of its work. s may be nil.
func (s *Seat) Notice(err error) {
	if failure := FailureOf(err); s != nil && failure != nil {
		s.stop(failure)
	}
}

// Failure returns what has stopped the task, if that was a worker, or else nil.
func (s *Seat) Failure() *Failure { return FailureOf(context.Cause(s.ctx)) }

// GoOut notes that the task has reached beyond the sandbox. s may be nil.
func (s *Seat) GoOut() {
	if s != nil {
		s.wentOut.Store(true)
	}
}

// WentOut reports whether GoOut has been called.
func (s *Seat) WentOut() bool { return s.wentOut.Load() }

// Leave gives the seat up. The worker may then be ended, so the task's work must have been fetched.
func (s *Seat) Leave() {
	w, f, failure := s.Worker, s.fleet, s.Failure()
	s.unwatch()
	s.stop(nil)
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.visit {
		w.visitors--
	} else {
		w.seated--
		f.seated--
	}
	switch {
	case failure == nil:
		w.strikes = 0
	case failure.Worker == w.Name() && s.round == w.round:
		w.strikes, w.round = w.strikes+1, w.round+1
	}
	f.dispatch()
	if w.life.Err() == nil {
		f.endIfIdle(w)
	}
}
