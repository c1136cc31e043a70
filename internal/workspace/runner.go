package workspace

import (
	"context"
	"errors"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// maskAttempts bounds how often a command waits for a new container because a masked file has moved.
const maskAttempts = 8

// Runner returns a runner that adds the masks of the moment to every list of mounts. Every container that can see the
// user's files is started through it.
func (m *Masks) Runner(inner container.Runner) container.Runner { return maskedRunner{inner, m} }

// Do calls start with the mounts and their masks, and again if a masked file has moved before anything ran.
func (m *Masks) Do(ctx context.Context, list []container.Mount, start func(masked []container.Mount) error) error {
	for attempt := 1; ; attempt++ {
		masked, err := m.addTo(list)
		if err == nil {
			err = start(masked)
		}
		if !errors.Is(err, container.ErrMoved) || attempt == maskAttempts || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Duration(attempt-1) * 20 * time.Millisecond)
	}
}

func (m *Masks) addTo(list []container.Mount) ([]container.Mount, error) {
	masks, err := m.tracker.Masks()
	if err != nil {
		return nil, err
	}
	return mounts.Masked(list, masks)
}

type maskedRunner struct {
	container.Runner
	masks *Masks
}

func (r maskedRunner) Run(ctx context.Context, spec container.Spec) (container.Result, error) {
	result := container.Result{State: spec.State}
	err := r.masks.Do(ctx, spec.Mounts, func(masked []container.Mount) (err error) {
		attempt := spec
		attempt.Mounts = masked
		result, err = r.Runner.Run(ctx, attempt)
		return err
	})
	return result, err
}

func (r maskedRunner) Prewarm(list []container.Mount) (cancel func()) {
	masked, err := r.masks.addTo(list)
	if err != nil {
		// The command itself will meet the error.
		return func() {}
	}
	return r.Runner.Prewarm(masked)
}
