package container

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// slowStart is how long a container takes to start on an engine that has too much to do.
const slowStart = 10 * time.Second

// throttle bounds the starts under way. Each slow start lowers the bound by one, down to one, and each quick one
// raises it again.
type throttle struct {
	slots *semaphore.Weighted
	size  int

	mu sync.Mutex
	// withheld counts the slots that slow starts have not given back.
	withheld int
}

func newThrottle(size int) *throttle {
	return &throttle{slots: semaphore.NewWeighted(int64(size)), size: size}
}

// enter waits for a turn to start a container. Call leave when the start is over.
func (t *throttle) enter(ctx context.Context) (leave func(), err error) {
	if err := t.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	began := time.Now()
	return func() { t.leave(time.Since(began) > slowStart) }, nil
}

func (t *throttle) leave(slow bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case slow && t.withheld < t.size-1:
		t.withheld++
	case !slow && t.withheld > 0:
		t.withheld--
		t.slots.Release(2)
	default:
		t.slots.Release(1)
	}
}
