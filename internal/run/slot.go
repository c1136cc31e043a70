package run

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// slot is an agent's place among those that may work at once. An agent gives it up while it waits for subagents, so
// that a tree of any depth finishes with one slot. The zero value needs no place.
type slot struct {
	pool *semaphore.Weighted

	mu   sync.Mutex
	held bool
	// subagents counts those that the agent waits for.
	subagents int
	// queued is set while a take is in the queue for a place, and closed when it leaves.
	queued chan struct{}
}

// take waits for a place, unless the agent has one or is waiting for a subagent. Subagents that end together call it
// together. Only one of them queues, since a second would wait for the place that the first has got.
func (s *slot) take(ctx context.Context) error {
	for {
		s.mu.Lock()
		needed, ahead := s.pool != nil && !s.held && s.subagents == 0, s.queued
		if needed && ahead == nil {
			s.queued = make(chan struct{})
		}
		s.mu.Unlock()
		switch {
		case !needed:
			return nil
		case ahead == nil:
			return s.queue(ctx)
		}
		select {
		case <-ahead:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *slot) queue(ctx context.Context) error {
	err := s.pool.Acquire(ctx, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.queued)
	s.queued = nil
	switch {
	case err != nil:
		return context.Cause(ctx)
	case s.subagents > 0:
		// The command started another subagent meanwhile.
		s.pool.Release(1)
	default:
		s.held = true
	}
	return nil
}

// release gives up the place, if the agent has one.
func (s *slot) release() { s.releaseAndCount(0) }

// yield gives up the place until a subagent has ended. resume then waits for one again, unless the agent has further
// subagents. If ctx ends first, the agent takes one before its next step.
func (s *slot) yield() (resume func(ctx context.Context)) {
	s.releaseAndCount(+1)
	return func(ctx context.Context) {
		s.releaseAndCount(-1)
		_ = s.take(ctx)
	}
}

func (s *slot) releaseAndCount(subagents int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subagents += subagents
	if s.held {
		s.held = false
		s.pool.Release(1)
	}
}

// UseSlots has a root agent's tree take its places from a pool that other runs use too. No agent may be at work yet.
func (a *Agent) UseSlots(pool *semaphore.Weighted) { a.slot.pool = pool }
