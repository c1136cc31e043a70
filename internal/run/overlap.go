package run

import (
	"cmp"
	"context"

	"golang.org/x/sync/semaphore"
)

// Overlap lets concurrent calls share one piece of the root's work, and so one pair of checkpoints. The first call
// begins it, as one step of the root, and the last ends it.
type Overlap struct {
	root *Root
	// lock guards the rest, and is held while the work begins or ends.
	lock  *semaphore.Weighted
	calls int
	// cancel gives up a first checkpoint that is still under way.
	cancel context.CancelFunc
}

// NewOverlap returns an Overlap, through which all of the root's further work must go.
func NewOverlap(root *Root) *Overlap { return &Overlap{root: root, lock: semaphore.NewWeighted(1)} }

// Do does one call's work.
func (o *Overlap) Do(ctx context.Context, work func() error) error {
	if err := o.join(ctx); err != nil {
		return err
	}
	return cmp.Or(work(), o.leave(ctx))
}

func (o *Overlap) join(ctx context.Context) error {
	if o.lock.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer o.lock.Release(1)
	if o.calls == 0 {
		if err := o.begin(ctx); err != nil {
			return err
		}
	}
	o.calls++
	return nil
}

// begin depends on ctx only until it returns, since other calls may then join.
func (o *Overlap) begin(ctx context.Context) error {
	shared, cancel := context.WithCancel(o.root.life.Context())
	detach := context.AfterFunc(ctx, cancel)
	err := o.root.Begin(shared)
	if interrupted := !detach(); err != nil || interrupted {
		cancel()
		if err == nil {
			err = o.root.End(ctx, nil)
		}
		return cmp.Or(context.Cause(ctx), err)
	}
	o.cancel = cancel
	o.root.Loop.BeginOutsideStep()
	return nil
}

func (o *Overlap) leave(ctx context.Context) error {
	// Without a deadline it cannot fail.
	_ = o.lock.Acquire(context.WithoutCancel(ctx), 1)
	defer o.lock.Release(1)
	o.calls--
	if o.calls > 0 {
		return nil
	}
	// A first checkpoint that is still under way has held back every command, so nothing depends on it.
	o.cancel()
	return o.root.End(ctx, nil)
}
