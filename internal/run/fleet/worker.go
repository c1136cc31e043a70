package fleet

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace"
)

// A worker that fails maxStrikes times with no task done in between gets no more, or it would use up their repeats.
const maxStrikes = 3

// Pool is a *container.Pool, or a fake of one in tests.
type Pool interface {
	container.Runner
	Info() container.Info
	Probe(ctx context.Context, mounts []container.Mount) (container.Info, error)
	LookUp(ctx context.Context, spec container.Spec, programs []string) ([]string, error)
	Close() error
}

// Failure is the error of whatever a worker has failed. It is of the kind container.ErrWorker.
type Failure struct {
	Worker, Why string
	// Lost is set if the worker is gone.
	Lost bool
}

func (f *Failure) Error() string {
	if f.Lost {
		return "the worker " + f.Worker + " was lost: " + f.Why
	}
	return "the worker " + f.Worker + " failed: " + f.Why
}

func (f *Failure) Unwrap() error { return container.ErrWorker }

// FailureOf returns the Failure in an error, or nil.
func FailureOf(err error) *Failure {
	failure, _ := errors.AsType[*Failure](err)
	return failure
}

// Worker is a container.Runner whose errors are a *Failure if the worker is at fault.
type Worker struct {
	// Pool is the worker's own, without that guard.
	Pool Pool
	// Site is for whoever equips the worker to set.
	Site *workspace.Site
	// Slots bound the agents that work here at once, the subagents of tasks among them.
	Slots *semaphore.Weighted

	fleet   *Fleet
	machine container.Worker
	// life ends, with a *Failure, when the worker is lost or ended.
	life    context.Context
	end     context.CancelCauseFunc
	unwatch func() bool
	// calls is held for reading by each call of a pool.
	calls sync.RWMutex

	opening  sync.Mutex
	variants map[container.Variant]Pool

	// The Fleet's mu guards the rest.
	room, seated, visitors int
	// strikes counts its failures since a task was last done here. The tasks of one failure share a round.
	strikes, round int
	idling         *time.Timer
	// checking is set while it is not known whether the worker lives, and closed when it is.
	checking chan struct{}
}

// Name is for the user.
func (w *Worker) Name() string { return w.machine.Name() }

// Room returns how many seats the worker has.
func (w *Worker) Room() int { return w.room }

// Lost returns a context that ends, with a *Failure, when the worker and its volumes are gone.
func (w *Worker) Lost() context.Context { return w.life }

func (w *Worker) free() int { return w.room - w.seated }

func (w *Worker) busy() bool { return w.seated+w.visitors > 0 || w == w.fleet.home }

// unreliable is never true of the home, which cannot be ended, and may be all that there is.
func (w *Worker) unreliable() bool { return w.strikes >= maxStrikes && w != w.fleet.home }

func (w *Worker) stopIdling() {
	if w.idling != nil {
		w.idling.Stop()
		w.idling = nil
	}
}

// within returns a context that ends with ctx or with the worker.
func (w *Worker) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(w.life, func() { cancel(context.Cause(w.life)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// enter reports whether the pools may be called. If so, the caller must call w.calls.RUnlock. A call can lead to
// another, so it must not wait for close.
func (w *Worker) enter() bool {
	if !w.calls.TryRLock() {
		return false
	}
	if w.life.Err() != nil {
		w.calls.RUnlock()
		return false
	}
	return true
}

// guard makes a call of a pool. It turns an error into a *Failure, unless that is the caller's own.
func (w *Worker) guard(outer context.Context, call func(context.Context) (own bool, err error)) error {
	if !w.enter() {
		return context.Cause(w.life)
	}
	ctx, cancel := w.within(outer)
	own, err := call(ctx)
	cancel()
	w.calls.RUnlock()
	_, usersChoice := errors.AsType[container.SetupError](err)
	if err == nil || own || usersChoice || outer.Err() != nil || errors.Is(err, container.ErrMoved) {
		return err
	}
	return cmp.Or[error](w.Check(outer), &Failure{Worker: w.Name(), Why: err.Error()})
}

// Check finds out afresh whether the worker lives. It returns nil, or the cause of Lost or of ctx.
func (w *Worker) Check(ctx context.Context) error {
	if w.life.Err() == nil && ctx.Err() == nil {
		select {
		case <-w.check():
		case <-w.life.Done():
		case <-ctx.Done():
		}
	}
	return cmp.Or(context.Cause(w.life), context.Cause(ctx))
}

// check finds out whether the worker lives, unless that is under way. It gets no task meanwhile.
func (w *Worker) check() (done <-chan struct{}) {
	f := w.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	if w.checking != nil {
		return w.checking
	}
	checked := make(chan struct{})
	w.checking = checked
	go func() {
		if err := w.machine.Check(w.life); err != nil {
			f.lose(w, err)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		w.checking = nil
		close(checked)
		f.dispatch()
	}()
	return checked
}

// Run implements container.Runner.
func (w *Worker) Run(ctx context.Context, spec container.Spec) (container.Result, error) {
	return guarded{w, w.Pool}.Run(ctx, spec)
}

// Prewarm implements container.Runner.
func (w *Worker) Prewarm(mounts []container.Mount) (cancel func()) {
	return guarded{w, w.Pool}.Prewarm(mounts)
}

// Release implements container.Runner.
func (w *Worker) Release(volumes []container.Mount) { guarded{w, w.Pool}.Release(volumes) }

// Probe is that of the Pool.
func (w *Worker) Probe(ctx context.Context, mounts []container.Mount) (info container.Info, err error) {
	err = w.guard(ctx, func(ctx context.Context) (own bool, err error) {
		info, err = w.Pool.Probe(ctx, mounts)
		return false, err
	})
	return info, err
}

// LookUp is that of the Pool.
func (w *Worker) LookUp(ctx context.Context, spec container.Spec, programs []string) (found []string, err error) {
	err = w.guard(ctx, func(ctx context.Context) (own bool, err error) {
		found, err = w.Pool.LookUp(ctx, spec, programs)
		return false, err
	})
	return found, err
}

// Variant returns what runs commands in another image here, and what that image says. The worker closes it.
func (w *Worker) Variant(ctx context.Context, v container.Variant) (container.Runner, container.ImageConfig, error) {
	opener, ok := w.Pool.(interface {
		Variant(ctx context.Context, v container.Variant) (*container.Pool, error)
	})
	if !ok {
		return nil, container.ImageConfig{}, errors.New("this sandbox cannot run other images")
	}
	var pool Pool
	err := w.guard(ctx, func(ctx context.Context) (own bool, _ error) {
		w.opening.Lock()
		defer w.opening.Unlock()
		if w.variants[v] == nil {
			opened, err := opener.Variant(ctx, v)
			if err != nil {
				return false, err
			}
			w.variants[v] = opened
		}
		pool = w.variants[v]
		return false, nil
	})
	if err != nil {
		return nil, container.ImageConfig{}, err
	}
	return guarded{w, pool}, pool.Info().Config, nil
}

// guarded is one of a worker's pools.
type guarded struct {
	worker *Worker
	pool   Pool
}

func (g guarded) Run(ctx context.Context, spec container.Spec) (container.Result, error) {
	result := container.Result{State: spec.State}
	var writeFailed atomic.Bool
	for _, stream := range []*io.Writer{&spec.Stdout, &spec.Stderr} {
		if *stream != nil {
			*stream = watchedWriter{*stream, &writeFailed}
		}
	}
	err := g.worker.guard(ctx, func(ctx context.Context) (own bool, err error) {
		result, err = g.pool.Run(ctx, spec)
		return writeFailed.Load(), err
	})
	return result, err
}

func (g guarded) Prewarm(mounts []container.Mount) (cancel func()) {
	if !g.worker.enter() {
		return func() {}
	}
	defer g.worker.calls.RUnlock()
	return g.pool.Prewarm(mounts)
}

func (g guarded) Release(volumes []container.Mount) {
	if g.worker.enter() {
		defer g.worker.calls.RUnlock()
		g.pool.Release(volumes)
	}
}

type watchedWriter struct {
	io.Writer
	failed *atomic.Bool
}

func (w watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.failed.Store(true)
	}
	return n, err
}
