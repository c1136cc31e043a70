package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
)

const (
	// After maxFailedStarts in a row, the run makes do with the workers that it has.
	maxFailedStarts = 3
	// maxTold bounds the different reasons for waiting and failing that the user gets.
	maxTold = 50
	// closeTimeout bounds the end of a worker.
	closeTimeout = time.Minute
)

// starts are the workers that are on their way.
type starts struct {
	count int
	// ctx is that of all of them, or nil. unwanted runs while nobody waits for one.
	ctx      context.Context
	cancel   context.CancelFunc
	unwanted *time.Timer
	// failed counts the failures since the last success, and err is the latest.
	failed int
	err    error
}

func (s *starts) stopTimer() {
	if s.unwanted != nil {
		s.unwanted.Stop()
		s.unwanted = nil
	}
}

// startAsNeeded starts as many workers as those who wait would fill. The caller holds mu.
func (f *Fleet) startAsNeeded() {
	s, room := &f.starts, max(f.room, 1)
	needed := (f.wanted() + room - 1) / room
	if f.forHome.Len() > 0 {
		needed = max(needed, 1)
	}
	if needed == 0 {
		f.giveUpStartsSoon()
		return
	}
	s.stopTimer()
	if s.failed >= maxFailedStarts {
		if s.count+len(f.workers) == 0 {
			f.refuseWaiters(s.err)
		}
		return
	}
	for s.count < needed && s.count+len(f.workers)+f.ending < f.options.Ceiling {
		if s.ctx == nil {
			s.ctx, s.cancel = context.WithCancel(f.life)
		}
		s.count++
		ctx, equip := s.ctx, f.equip
		f.background.Go(func() { f.start(ctx, equip) })
	}
}

func (f *Fleet) giveUpStartsSoon() {
	s := &f.starts
	if s.count == 0 || s.ctx == nil || s.unwanted != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(f.options.Idle, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if s.unwanted == timer {
			s.cancel()
			s.ctx, s.unwanted = nil, nil
		}
	})
	s.unwanted = timer
}

func (f *Fleet) start(ctx context.Context, equip func(context.Context, *Worker) error) {
	w, err := f.open(ctx, equip)
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.dispatch()
	s := &f.starts
	s.count--
	switch {
	case err == nil:
		s.failed = 0
		f.admit(w)
	case ctx.Err() != nil:
	case f.room == 0 && FailureOf(err) == nil:
		// What the first start meets is most likely a fault of the settings, and its caller reports it.
		s.failed, s.err = maxFailedStarts, err
	default:
		if FailureOf(err) != nil {
			// Those who are refused with it have no other worker to try.
			err = errors.New(err.Error())
		}
		s.failed, s.err = s.failed+1, err
		f.tell(journal.WorkerFailed, err.Error(), "a worker could not be started: ")
	}
}

func (f *Fleet) open(ctx context.Context, equip func(context.Context, *Worker) error) (*Worker, error) {
	machine, err := f.options.Workers.Start(ctx, func(why string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if len(f.workers) == 0 {
			f.tell(journal.WorkerWaiting, why, "waiting for a worker: ")
		} else {
			f.tell(journal.WorkerWaiting, why, "the work goes on while a further worker has to wait: ")
		}
	})
	if err != nil {
		return nil, err
	}
	w := &Worker{fleet: f, machine: machine, variants: map[container.Variant]Pool{}}
	w.life, w.end = context.WithCancelCause(context.Background())
	w.unwatch = context.AfterFunc(machine.Lost(), func() { f.lose(w, context.Cause(machine.Lost())) })
	ctx, cancel := w.within(ctx)
	defer cancel()
	if w.Pool, err = f.options.Open(ctx, machine); err == nil && equip != nil {
		err = equip(ctx, w)
	}
	if err != nil {
		err = cmp.Or(w.Check(ctx), err)
		// The reason for the failure says more than that for a failed clean-up.
		_ = w.close()
		return nil, err
	}
	return w, nil
}

// admit gives a new worker its seats. The caller holds mu.
func (f *Fleet) admit(w *Worker) {
	if o := f.options; o.Parallel > 0 {
		w.room = (o.Parallel + o.Ceiling - 1) / o.Ceiling
	} else {
		w.room = o.Room(w.Pool.Info())
	}
	w.Slots = semaphore.NewWeighted(int64(w.room))
	f.room, f.workers = w.room, append(f.workers, w)
	f.record(w.Name(), journal.WorkerReady, "")
	switch {
	case f.life.Err() != nil:
		f.dismiss(w, "the run has ended")
	case w.life.Err() != nil:
		f.dropLost(w)
	default:
		f.endIfIdle(w)
	}
}

// lose ends all that is under way on a worker that is gone.
func (f *Fleet) lose(w *Worker, why error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.end(&Failure{Worker: w.Name(), Why: why.Error(), Lost: true})
	if slices.Contains(f.workers, w) {
		f.dropLost(w)
		f.dispatch()
	}
}

func (f *Fleet) dropLost(w *Worker) {
	failure := FailureOf(context.Cause(w.life))
	f.remove(w)
	f.record(w.Name(), journal.WorkerLost, failure.Why)
	f.options.Log.Notice(journal.Root, failure.Error())
	// Its place may be what the others lacked.
	f.starts.failed = min(f.starts.failed, maxFailedStarts-1)
	// What is left of it ends by itself, if it cannot be reached.
	f.background.Go(func() { _ = w.close() })
}

// dismiss ends a worker that holds nobody's work. The caller holds mu.
func (f *Fleet) dismiss(w *Worker, why string) {
	if !slices.Contains(f.workers, w) {
		return
	}
	f.remove(w)
	f.record(w.Name(), journal.WorkerEnded, why)
	f.ending++
	f.background.Go(func() {
		err := w.close()
		f.mu.Lock()
		defer f.mu.Unlock()
		if err != nil && len(f.problems) == 0 {
			f.problems = append(f.problems, err)
		}
		f.ending--
		f.dispatch()
	})
}

func (f *Fleet) remove(w *Worker) {
	w.stopIdling()
	f.workers = slices.DeleteFunc(f.workers, func(other *Worker) bool { return other == w })
	if f.home == w {
		f.home = nil
	}
}

func (w *Worker) close() error {
	w.unwatch()
	w.end(&Failure{Worker: w.Name(), Why: "it has been ended", Lost: true})
	// No pool may be closed under a call.
	w.calls.Lock()
	defer w.calls.Unlock()
	// Whatever a pool cannot remove goes with the worker.
	for _, variant := range w.variants {
		_ = variant.Close()
	}
	if w.Pool != nil {
		_ = w.Pool.Close()
	}
	ctx, cancel := clock.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return w.machine.Close(ctx)
}

func (f *Fleet) record(name string, state journal.WorkerState, why string) {
	f.options.Log.Record(journal.Root, &journal.Worker{Name: name, State: state, Why: why})
}

// tell gives the user a reason once, however many starts meet it. The caller holds mu.
func (f *Fleet) tell(state journal.WorkerState, why, lead string) {
	if !f.told[why] && len(f.told) < maxTold {
		f.told[why] = true
		f.record("", state, why)
		f.options.Log.Notice(journal.Root, lead+why)
	}
}
