// Package fleet spreads one run over many workers, each a remote engine. It starts workers while tasks wait for a seat,
// ends those that have nothing to do, and tells a task when its worker has failed it. It knows neither what a task is
// nor where workers come from.
//
// One worker at a time is the home, which is not ended for being idle. The root agent works there. When the home is
// lost, any other takes its place.
package fleet

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
)

// defaultIdle is long enough for the gap between two tasks, or between two calls of a model that starts subagents.
const defaultIdle = 15 * time.Second

var errClosed = errors.New("the run's workers have ended")

// Options configure a Fleet.
type Options struct {
	Workers container.Workers
	// Ceiling bounds the workers that are there or starting. It is at least 1.
	Ceiling int
	// Parallel, unless zero, bounds the seats of all workers together, and each worker gets its share of them.
	// Otherwise Room says how many a worker has.
	Parallel int
	Room     func(container.Info) int
	// Open makes the Pool of a worker that has started.
	Open func(ctx context.Context, worker container.Worker) (Pool, error)
	// Idle is how long a worker, or a start that nobody waits for, is kept. Zero is the default.
	Idle time.Duration
	Log  *journal.Writer
}

// Fleet is the workers of one run. It is safe for concurrent use.
type Fleet struct {
	options Options
	// life ends with Close, which waits for background.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup

	mu    sync.Mutex
	equip func(context.Context, *Worker) error
	// workers are those that are ready, oldest first. ending counts those that are being ended.
	workers []*Worker
	ending  int
	home    *Worker
	// room is that of the last worker that became ready, and seated counts the seats that are taken.
	room, seated int
	// forSeat and forHome hold a *waiter for each call that waits.
	forSeat, forHome list.List
	starts           starts
	// told holds what the user has been told, and problems are the failures to end a worker.
	told     map[string]bool
	problems []error
}

// New returns a Fleet without a worker. The caller must Close it.
func New(options Options) *Fleet {
	if options.Idle == 0 {
		options.Idle = defaultIdle
	}
	f := &Fleet{options: options, told: map[string]bool{}}
	f.life, f.end = context.WithCancelCause(context.Background())
	return f
}

// Equip has each worker that starts from now on go through equip before it gets any work.
func (f *Fleet) Equip(equip func(context.Context, *Worker) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.equip = equip
}

// Parallel returns how many seats there can be, going by the workers so far.
func (f *Fleet) Parallel() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.options.Parallel > 0 {
		return f.options.Parallel
	}
	return f.room * f.options.Ceiling
}

// Close ends all workers, and all that is under way on them.
func (f *Fleet) Close() error {
	f.mu.Lock()
	f.end(errClosed)
	for len(f.workers) > 0 {
		f.dismiss(f.workers[0], "the run has ended")
	}
	f.starts.stopTimer()
	f.refuseWaiters(errClosed)
	f.mu.Unlock()
	f.background.Wait()
	return errors.Join(f.problems...)
}
