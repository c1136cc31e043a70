package fleet

import (
	"container/list"
	"context"
	"time"
)

// waiter is a call that waits for a worker. Once done is closed it has one, or an error.
type waiter struct {
	// avoid is taken only if no other worker has room.
	avoid  *Worker
	done   chan struct{}
	worker *Worker
	err    error
}

// Place waits for a seat on the worker that has most room, in the order of the calls. The seat's context ends with
// ctx. avoid may be nil. The caller must Leave.
func (f *Fleet) Place(ctx context.Context, avoid *Worker) (*Seat, error) {
	return f.await(ctx, &f.forSeat, avoid)
}

// Visit is Place for short work that must not wait behind tasks. Its seat is an extra one on the home.
func (f *Fleet) Visit(ctx context.Context) (*Seat, error) { return f.await(ctx, &f.forHome, nil) }

// Home returns the home, and waits if there is no worker.
func (f *Fleet) Home(ctx context.Context) (*Worker, error) {
	seat, err := f.Visit(ctx)
	if err != nil {
		return nil, err
	}
	seat.Leave()
	return seat.Worker, nil
}

func (f *Fleet) await(ctx context.Context, queue *list.List, avoid *Worker) (*Seat, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	w := &waiter{avoid: avoid, done: make(chan struct{})}
	f.mu.Lock()
	place := queue.PushBack(w)
	f.dispatch()
	f.mu.Unlock()
	select {
	case <-w.done:
	case <-ctx.Done():
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case w.worker != nil:
		return newSeat(ctx, w.worker, queue == &f.forHome), nil
	case w.err != nil:
		return nil, w.err
	}
	queue.Remove(place)
	f.dispatch()
	return nil, context.Cause(ctx)
}

// dispatch follows every change. It seats those who wait, and starts workers for the rest. The caller holds mu.
func (f *Fleet) dispatch() {
	if f.life.Err() != nil {
		f.refuseWaiters(errClosed)
		return
	}
	if f.home != nil && f.home.Lost().Err() != nil {
		f.home = nil
	}
	for f.forHome.Len() > 0 {
		if f.home == nil {
			f.home = f.roomiest(nil, true)
		}
		if f.home == nil {
			break
		}
		f.home.visitors++
		grant(&f.forHome, f.home)
	}
	for f.wanted() > 0 {
		worker := f.roomiest(f.forSeat.Front().Value.(*waiter).avoid, false)
		if worker == nil {
			break
		}
		worker.seated++
		f.seated++
		grant(&f.forSeat, worker)
	}
	f.startAsNeeded()
}

// wanted counts the waiters that would get a seat if there were workers enough.
func (f *Fleet) wanted() int {
	if limit := f.options.Parallel; limit > 0 {
		return min(f.forSeat.Len(), limit-f.seated)
	}
	return f.forSeat.Len()
}

// roomiest returns the worker with most free seats, or nil. Unless evenFull is set, it must have one.
func (f *Fleet) roomiest(avoid *Worker, evenFull bool) (best *Worker) {
	for _, w := range f.workers {
		switch {
		case w.Lost().Err() != nil, w.checking != nil, w.unreliable(), w.free() <= 0 && !evenFull:
		case best == nil, best == avoid, w != avoid && w.free() > best.free():
			best = w
		}
	}
	return best
}

func grant(queue *list.List, worker *Worker) {
	w := queue.Remove(queue.Front()).(*waiter)
	w.worker = worker
	worker.stopIdling()
	close(w.done)
}

func (f *Fleet) refuseWaiters(err error) {
	for _, queue := range []*list.List{&f.forSeat, &f.forHome} {
		for queue.Len() > 0 {
			w := queue.Remove(queue.Front()).(*waiter)
			w.err = err
			close(w.done)
		}
	}
}

// endIfIdle ends a worker that has no work and is not the home, unless it gets some soon. The caller holds mu.
func (f *Fleet) endIfIdle(w *Worker) {
	if w.busy() || w.idling != nil {
		return
	}
	if w.unreliable() {
		f.dismiss(w, "it has failed too many tasks")
		f.dispatch()
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(f.options.Idle, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		// The last worker stays, since it is about to be the home.
		if w.idling == timer && (len(f.workers) > 1 || f.home != nil) {
			f.dismiss(w, "there is no more work for it")
		}
	})
	w.idling = timer
}
