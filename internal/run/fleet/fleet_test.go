package fleet

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
)

// inBubble gives a test a fleet of up to three workers with two seats each, whose commands all fail.
func inBubble(t *testing.T, workers *containertest.Workers, test func(t *testing.T, f *Fleet)) {
	log, err := journal.Create(t.TempDir(), journal.NewID(), redact.New(), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	fail := func(context.Context, container.Spec) (container.Result, error) {
		return container.Result{}, errors.New("no space left")
	}
	synctest.Test(t, func(t *testing.T) {
		f := New(Options{
			Workers: workers, Ceiling: 3, Room: func(container.Info) int { return 2 }, Log: log,
			Open: func(context.Context, container.Worker) (Pool, error) {
				return &containertest.Runner{Handle: fail}, nil
			},
		})
		test(t, f)
		if err := f.Close(); err != nil || workers.Live() > 0 {
			t.Errorf("Close has left %d workers: %v", workers.Live(), err)
		}
	})
}

func place(t *testing.T, f *Fleet, count int) (seats []*Seat) {
	t.Helper()
	for range count {
		seat, err := f.Place(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		seats = append(seats, seat)
	}
	return seats
}

func waitsInVain(t *testing.T, f *Fleet) bool {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := f.Place(ctx, nil)
	return errors.Is(err, context.DeadlineExceeded)
}

func TestWorkersFollowTheWork(t *testing.T) {
	workers := &containertest.Workers{}
	inBubble(t, workers, func(t *testing.T, f *Fleet) {
		home, _ := f.Home(t.Context())
		seats := place(t, f, 3)
		if workers.Live() != 2 {
			t.Errorf("three tasks have %d workers", workers.Live())
		}
		seats = append(seats, place(t, f, 3)...)
		if !waitsInVain(t, f) {
			t.Error("a seventh task has a seat")
		}
		for _, seat := range seats {
			seat.Leave()
		}
		time.Sleep(2 * defaultIdle)
		if workers.Live() != 1 || home.Lost().Err() != nil {
			t.Errorf("%d workers are left, and the home has ended with %v", workers.Live(), home.Lost().Err())
		}
	})
}

func TestStartsThatFailLeaveTheRunItsWorkers(t *testing.T) {
	refused := errors.New("refused")
	workers := &containertest.Workers{Refuse: func(number int) error {
		if number > 1 {
			return refused
		}
		return nil
	}}
	inBubble(t, workers, func(t *testing.T, f *Fleet) {
		seats := place(t, f, 2)
		if !waitsInVain(t, f) {
			t.Error("a third task does not wait for the one worker")
		}
		workers.Started()[0].Lose(errors.New("it was deleted"))
		synctest.Wait()
		if failure := seats[0].Failure(); failure == nil || !failure.Lost {
			t.Errorf("its task has the failure %v", failure)
		}
		if _, err := f.Home(t.Context()); !errors.Is(err, refused) {
			t.Errorf("without any worker the error is %v", err)
		}
	})
}

func TestAStartThatNobodyWaitsForIsGivenUp(t *testing.T) {
	tries := make(chan struct{}, 10_000)
	workers := &containertest.Workers{Quota: 1, OnWait: func() { tries <- struct{}{} }}
	inBubble(t, workers, func(t *testing.T, f *Fleet) {
		place(t, f, 2)
		waitsInVain(t, f)
		time.Sleep(2 * defaultIdle)
		before := len(tries)
		time.Sleep(defaultIdle)
		if before == 0 || len(tries) != before {
			t.Errorf("it has tried %d times, and then %d", before, len(tries))
		}
	})
}

func TestAWorkerThatKeepsFailingIsEnded(t *testing.T) {
	workers := &containertest.Workers{}
	inBubble(t, workers, func(t *testing.T, f *Fleet) {
		for range maxStrikes {
			seat := place(t, f, 1)[0]
			_, err := seat.Run(t.Context(), container.Spec{})
			if failure := FailureOf(err); failure == nil || failure.Lost || len(workers.Started()) != 1 {
				t.Fatalf("the error is %v, with %d workers", err, len(workers.Started()))
			}
			seat.Notice(err)
			seat.Leave()
		}
		if seat := place(t, f, 1)[0]; seat.Name() != "worker-2" {
			t.Errorf("the next task goes to %s", seat.Name())
		}
	})
}
