package egress

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// maxApprovals bounds the memory that a container can fill by naming ever new hosts. Past it, the user is not prompted.
const maxApprovals = 1024

// approveFunc is the type of Hooks.Approve.
type approveFunc = func(ctx context.Context, refused Decision) bool

// approvals remembers which targets the user has allowed or refused in a run.
type approvals struct {
	// prompt is held while the user is being prompted.
	prompt *semaphore.Weighted
	mu     sync.Mutex
	given  map[target]bool
}

func newApprovals() *approvals {
	return &approvals{prompt: semaphore.NewWeighted(1), given: map[target]bool{}}
}

func (a *approvals) lookup(t target) (yes, known, full bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	yes, known = a.given[t]
	return yes, known, len(a.given) >= maxApprovals
}

// get returns the user's answer about t. If there is none yet and approve is not nil, it prompts for one.
func (a *approvals) get(ctx context.Context, t target, refused Decision, approve approveFunc) (yes, known bool) {
	if yes, known, _ := a.lookup(t); known || approve == nil {
		return yes, known
	}
	if a.prompt.Acquire(ctx, 1) != nil {
		return false, false
	}
	defer a.prompt.Release(1)
	if yes, known, full := a.lookup(t); known || full {
		return yes, known
	}
	yes = approve(ctx, refused)
	if !yes && ctx.Err() != nil {
		return false, false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.given[t] = yes
	return yes, true
}
