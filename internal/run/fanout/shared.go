package fanout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run"
)

// Shared tasks work in the root's workspace. If its worker is lost, some of their changes may have been fetched
// together with another task's, so those at work fail and none is repeated unasked. The others go on once the root has
// moved.

// When the root has had to move maxMoves times with no task done in between, the run ends.
const maxMoves = 5

// home is the root's workspace as the shared tasks use it.
type home struct {
	// inUse is held for reading by each task at work, and for writing while the root moves.
	inUse sync.RWMutex
	moves atomic.Int64
}

// enterHome returns when a task may begin. The caller calls leave when it has its record.
func (m *Map) enterHome(ctx context.Context) (leave func()) {
	if !m.Plan.shared() {
		return func() {}
	}
	m.followHome(ctx)
	m.home.inUse.RLock()
	return m.home.inUse.RUnlock
}

// followHome moves the root if its worker is lost. If it cannot, it ends the run.
func (m *Map) followHome(ctx context.Context) {
	m.home.inUse.RLock()
	lost := m.Root.Files.Site().Lost()
	m.home.inUse.RUnlock()
	if !lost {
		return
	}
	m.home.inUse.Lock()
	defer m.home.inUse.Unlock()
	loss := m.Root.Files.Site().Loss()
	if loss == nil || ctx.Err() != nil {
		return
	}
	if m.home.moves.Add(1) > maxMoves {
		m.leaveToResume(fmt.Errorf("%d workers in a row were lost with no task done: %w", maxMoves+1, loss))
	} else if err := m.Root.Revive(ctx); err != nil && ctx.Err() == nil {
		m.leaveToResume(err)
	}
}

// saveShared is save for a shared task. It returns the attempt as lost if the worker has failed it, or has taken its
// changes along. It reports false if the run has ended.
func (m *Map) saveShared(ctx context.Context, attempt run.Attempt) (_ run.Attempt, goesOn bool) {
	err := m.Root.Save(context.WithoutCancel(ctx))
	if err != nil && !m.Root.Files.Site().Lost() {
		m.leaveToResume(err)
		return attempt, false
	}
	if err != nil || errors.Is(attempt.Err, container.ErrWorker) {
		attempt.Err = run.WithKind(run.ErrLost, fmt.Errorf("%w; the workspace may hold some of the task's changes, "+
			"so it is not repeated unless you resume with --repeat-lost", cmp.Or(err, attempt.Err)))
	} else {
		m.home.moves.Store(0)
	}
	return attempt, true
}
