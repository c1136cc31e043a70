package undo

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/journal"
)

// Mode says whether a run takes checkpoints, and if not, why.
type Mode int

const (
	// Unprotected is for a run that writes the user's directory with undo turned off.
	Unprotected Mode = iota
	// Needless is for a run that does not write it: a review, or a read-only run.
	Needless
	// Recorded is for all other runs.
	Recorded
)

// Checkpoints takes a run's snapshots in the background, one after another: at the start and the end of each piece of
// work, and after each of the root agent's steps that ran a command. It is safe for concurrent use.
type Checkpoints struct {
	mode     Mode
	recorder *Recorder
	fail     func(error)
	// dirty is set by a command, and cleared by the next step's snapshot.
	dirty atomic.Bool
	// stopWatching is set during a piece of work. Only the queued functions use it.
	stopWatching func()

	mu sync.Mutex
	// pending is closed when the snapshots under way are taken.
	pending chan struct{}
	failed  error
}

// NewCheckpoints returns the Checkpoints of a run. fail is called when a snapshot cannot be taken.
func NewCheckpoints(mode Mode, recorder *Recorder, fail func(error)) *Checkpoints {
	c := &Checkpoints{mode: mode, recorder: recorder, fail: fail, pending: make(chan struct{})}
	close(c.pending)
	return c
}

// Begin starts the first snapshot of a piece of work. That can take long, and nothing runs until it is taken, so it is
// given up when ctx ends.
func (c *Checkpoints) Begin(ctx context.Context, step int) {
	c.enqueue(func() {
		c.mark(ctx, journal.AtStart, step)
		if c.recorder.start != nil {
			c.stopWatching = c.recorder.Dir.Watch()
		}
	})
}

// Unprotected reports whether that is the mode, in which Step fetches nothing.
func (c *Checkpoints) Unprotected() bool { return c.mode == Unprotected }

// Touch notes that a command has run.
func (c *Checkpoints) Touch() { c.dirty.Store(true) }

// Step starts the snapshot of a step's end, if a command has run since the last. It first calls fetch, which brings
// the step's changes to the user's directory if they were made elsewhere.
func (c *Checkpoints) Step(step int, fetch func(context.Context)) (commandRan bool) {
	if !c.dirty.Swap(false) {
		return false
	}
	c.enqueue(func() {
		fetch(context.Background())
		c.mark(context.Background(), journal.AtStep, step)
	})
	return true
}

// End takes the last snapshot of a piece of work, unless its first was given up. It reports whether a command has
// run since the last Step.
func (c *Checkpoints) End(step int) (commandRan bool) {
	commandRan = c.dirty.Swap(false)
	c.enqueue(func() {
		if c.recorder.start != nil {
			c.stopWatching()
			c.mark(context.Background(), journal.AtEnd, step)
		}
	})
	<-c.Idle()
	return commandRan
}

func (c *Checkpoints) enqueue(take func()) {
	if c.mode == Recorded {
		c.after(take)
	}
}

func (c *Checkpoints) after(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier, done := c.pending, make(chan struct{})
	c.pending = done
	go func() {
		defer close(done)
		<-earlier
		do()
	}()
}

func (c *Checkpoints) mark(ctx context.Context, at string, step int) {
	err := c.recorder.Mark(ctx, at, step)
	if err == nil || ctx.Err() != nil {
		return
	}
	err = fmt.Errorf("cannot take the snapshot that undo needs: %w; free some space, or use --no-undo", err)
	c.mu.Lock()
	c.failed = err
	c.mu.Unlock()
	c.fail(err)
}

// Idle returns a channel that is closed when the snapshots now under way are taken.
func (c *Checkpoints) Idle() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending
}

// Wait returns when no snapshot is under way. It is the only way to learn what undo covers, since that is not known
// before the first snapshot.
func (c *Checkpoints) Wait(ctx context.Context) (Coverage, error) {
	select {
	case <-c.Idle():
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return Coverage{}, context.Cause(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed != nil {
		return Coverage{}, c.failed
	}
	coverage := Coverage{mode: c.mode}
	if c.mode == Recorded {
		coverage.leftOut = c.recorder.Dir.LeftOut()
	}
	return coverage, nil
}

// Coverage says which of a command's changes to the user's directory undo could take back. The zero value covers none.
type Coverage struct {
	mode    Mode
	leftOut []string
}

// None reports whether commands write the user's directory with nothing on record.
func (c Coverage) None() bool { return c.mode == Unprotected }

// LeftOut lists the paths, from the workspace's root, that the snapshots lack.
func (c Coverage) LeftOut() []string { return c.leftOut }
