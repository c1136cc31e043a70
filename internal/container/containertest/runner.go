package containertest

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
)

// Runner is a fake container.Runner that needs no engine. It records its calls, and is safe for concurrent use.
type Runner struct {
	// Handle plays each command, and must return when ctx ends. As with a real command, that ctx also ends when Run
	// returns. Without a Handle, every command succeeds and prints nothing.
	Handle func(ctx context.Context, spec container.Spec) (container.Result, error)
	// Remote becomes Info.Remote.
	Remote string

	mu                 sync.Mutex
	specs              []container.Spec
	prewarms, releases [][]container.Mount
	pending            int
	closed             bool
}

// Run implements container.Runner. It leaves Spec.Started, Spec.Timeout and the other limits to Handle.
func (r *Runner) Run(ctx context.Context, spec container.Spec) (container.Result, error) {
	result := container.Result{State: spec.State}
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	r.mu.Lock()
	r.specs = append(r.specs, spec)
	r.mu.Unlock()
	if r.Handle == nil {
		return result, nil
	}
	inner, cancel := context.WithCancel(ctx)
	// Like a real pool, it returns only when the handlers of the command's requests have.
	var serving sync.RWMutex
	if serve := spec.Serve; serve != nil {
		spec.Serve = func(ctx context.Context, request *container.Request) {
			serving.RLock()
			defer serving.RUnlock()
			if inner.Err() == nil {
				serve(ctx, request)
			}
		}
	}
	result, err := r.Handle(inner, spec)
	cancel()
	serving.Lock()
	defer serving.Unlock()
	if result.State.Dir == "" && result.State.Env == nil {
		result.State = spec.State
	}
	return result, cmp.Or(context.Cause(ctx), err)
}

// Prewarm implements container.Runner.
func (r *Runner) Prewarm(mounts []container.Mount) (cancel func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prewarms = append(r.prewarms, mounts)
	r.pending++
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.pending--
	})
}

// Release implements container.Runner.
func (r *Runner) Release(volumes []container.Mount) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.releases = append(r.releases, volumes)
}

// Info describes an engine with 2 CPUs and 8 GiB, and the default limits.
func (r *Runner) Info() container.Info {
	return container.Info{
		Engine: "fake", EngineCPUs: 2, EngineMemory: 8 << 30, Image: "fake", User: "user", Remote: r.Remote,
		Limits: container.Limits{Memory: 2 << 30, CPUs: 2, PIDs: 1024, Disk: 10 << 30},
	}
}

// Probe returns Info with a shell and a system.
func (r *Runner) Probe(ctx context.Context, _ []container.Mount) (container.Info, error) {
	info := r.Info()
	info.Shell, info.System = "/bin/bash", "Linux"
	return info, context.Cause(ctx)
}

// LookUp finds no program.
func (r *Runner) LookUp(ctx context.Context, _ container.Spec, _ []string) ([]string, error) {
	return nil, context.Cause(ctx)
}

// Close makes Closed true.
func (r *Runner) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return nil
}

// Closed reports whether Close has been called.
func (r *Runner) Closed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

// Specs returns the commands that have been run, in order.
func (r *Runner) Specs() []container.Spec {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.specs)
}

// Prewarms returns the mounts of each call of Prewarm.
func (r *Runner) Prewarms() [][]container.Mount {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.prewarms)
}

// PendingPrewarms counts the calls of Prewarm that have not been cancelled.
func (r *Runner) PendingPrewarms() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending
}

// Releases returns the volumes of each call of Release.
func (r *Runner) Releases() [][]container.Mount {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.releases)
}
