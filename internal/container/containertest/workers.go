package containertest

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/container"
)

// Workers is a fake container.Workers. It is safe for concurrent use.
type Workers struct {
	// Quota, unless zero, is how many there can be. A further start waits, and calls OnWait if that is set.
	Quota  int
	OnWait func()
	// Refuse, if set, gives the error of the start with that number, from 1, or nil.
	Refuse func(number int) error

	mu           sync.Mutex
	started      []*Worker
	starts, peak int
}

// Start implements container.Workers.
func (ws *Workers) Start(ctx context.Context, waiting func(why string)) (container.Worker, error) {
	for {
		if w, err := ws.tryStart(); err != nil {
			return nil, err
		} else if w != nil {
			return w, nil
		}
		waiting("the quota is used up")
		if ws.OnWait != nil {
			ws.OnWait()
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (ws *Workers) tryStart() (*Worker, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.Quota > 0 && ws.live() >= ws.Quota {
		return nil, nil
	}
	ws.starts++
	if ws.Refuse != nil {
		if err := ws.Refuse(ws.starts); err != nil {
			return nil, err
		}
	}
	w := &Worker{name: "worker-" + strconv.Itoa(len(ws.started)+1)}
	w.lost, w.Lose = context.WithCancelCause(context.Background())
	w.link, w.cut = context.WithCancel(w.lost)
	ws.started = append(ws.started, w)
	ws.peak = max(ws.peak, ws.live())
	return w, nil
}

func (ws *Workers) live() (count int) {
	for _, w := range ws.started {
		if w.lost.Err() == nil {
			count++
		}
	}
	return count
}

// Started returns all workers so far, in order.
func (ws *Workers) Started() []*Worker {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.Clone(ws.started)
}

// Live counts the workers that are neither lost nor closed.
func (ws *Workers) Live() int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.live()
}

// Peak returns the most that Live has been.
func (ws *Workers) Peak() int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.peak
}

// Worker is a fake container.Worker, which has no engine to dial.
type Worker struct {
	// Lose makes it lost, for a reason.
	Lose context.CancelCauseFunc
	name string
	lost context.Context

	mu   sync.Mutex
	link context.Context
	cut  context.CancelFunc
}

// Handler is the type of Runner.Handle.
type Handler = func(context.Context, container.Spec) (container.Result, error)

// Serve returns a Handler whose commands fail when the worker is lost or its link is cut.
func (w *Worker) Serve(handle Handler) Handler {
	return func(ctx context.Context, spec container.Spec) (result container.Result, err error) {
		w.mu.Lock()
		link := w.link
		w.mu.Unlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(link, cancel)()
		if link.Err() == nil {
			result, err = handle(ctx, spec)
		}
		if link.Err() != nil {
			return container.Result{}, errors.New("the container's pipe has closed")
		}
		return result, err
	}
}

// Cut ends the commands that are running. The worker lives on.
func (w *Worker) Cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cut()
	w.link, w.cut = context.WithCancel(w.lost)
}

// Name implements container.Worker.
func (w *Worker) Name() string { return w.name }

// Size implements container.Worker.
func (w *Worker) Size() (cpus int, memory int64) { return 0, 0 }

// Files implements container.Worker.
func (w *Worker) Files() container.WorkerFiles { return container.WorkerFiles{} }

// Dial implements container.Worker. It always fails.
func (w *Worker) Dial(context.Context) (net.Conn, error) { return nil, errors.ErrUnsupported }

// Lost implements container.Worker.
func (w *Worker) Lost() context.Context { return w.lost }

// Check implements container.Worker.
func (w *Worker) Check(context.Context) error { return context.Cause(w.lost) }

// Close implements container.Worker.
func (w *Worker) Close(context.Context) error {
	w.Lose(errors.New("it was closed"))
	return nil
}
