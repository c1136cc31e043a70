package sandbox

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

func scratch(n int) []Mount { return []Mount{{Kind: Scratch, Source: strconv.Itoa(n), Target: "/tmp"}} }

func TestPoolStartsOnlyWhatIsExpected(t *testing.T) {
	e := &fakeEngine{guest: goodGuest}
	s := openFake(t, e)
	s.Expect(scratch(0))()
	s.Expect(scratch(0))()
	e.await(t, 1, 0)
	// The first command has other mounts, and so cannot have the waiting container.
	for i, want := range []string{"2", "1"} {
		if result, err := s.Run(t.Context(), Spec{Mounts: scratch(1 - i)}); err != nil || result.Container != want {
			t.Errorf("command %d ran in container %q (%v), want %s", i, result.Container, err, want)
		}
	}
	e.await(t, 2, 2)
}

func TestPoolIsBoundedAndMakesRoom(t *testing.T) {
	e := &fakeEngine{guest: goodGuest}
	s := openFake(t, e)
	size := s.pool.size
	for i := range 3 * size {
		s.Expect(scratch(i))()
		e.await(t, i+1, max(i+1-size, 0))
	}
	for range 3 * size {
		s.Expect(nil)
	}
	e.await(t, 4*size, 3*size)
}

func TestNoContainerServesTwice(t *testing.T) {
	s := openFake(t, &fakeEngine{guest: goodGuest})
	var mu sync.Mutex
	used := map[string]bool{}
	var agents sync.WaitGroup
	for seed := range uint64(20) {
		agents.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 20 {
				mounts := scratch(random.IntN(12))
				s.Expect(mounts)()
				ctx, cancel := context.WithCancel(t.Context())
				cancelled := random.IntN(4) == 0
				if cancelled {
					go cancel()
				}
				result, err := s.Run(ctx, Spec{Mounts: mounts})
				cancel()
				mu.Lock()
				if err != nil && !cancelled || result.Container != "" && used[result.Container] {
					t.Errorf("container %q: used before %v, error %v", result.Container, used[result.Container], err)
				}
				used[result.Container] = true
				mu.Unlock()
			}
		})
	}
	agents.Wait()
}

func TestWhatIsTriedAgain(t *testing.T) {
	firstDies := func(play func(*protocol.Conn)) func(int64, *protocol.Conn) {
		return func(n int64, control *protocol.Conn) {
			if n > 1 {
				goodGuest(n, control)
			} else {
				play(control)
			}
		}
	}
	says := func(hello protocol.Hello) func(*protocol.Conn) {
		return func(control *protocol.Conn) { _ = control.Ask(hello, &protocol.Exec{}) }
	}
	for _, test := range []struct {
		name    string
		engine  *fakeEngine
		started int64
		fails   bool
	}{
		{"a failed start", &fakeEngine{guest: goodGuest, failures: attempts - 1}, attempts, false},
		{"starts that keep failing", &fakeEngine{failures: 100}, attempts, true},
		{"death before hello", &fakeEngine{guest: firstDies(func(*protocol.Conn) {})}, 2, false},
		{"death before ready", &fakeEngine{guest: firstDies(says(protocol.Hello{Protocol: protocol.Protocol}))}, 2, false},
		{"death after go", &fakeEngine{guest: firstDies(func(control *protocol.Conn) { accept(control) })}, 1, true},
		{"another protocol", &fakeEngine{guest: firstDies(says(protocol.Hello{Protocol: protocol.Protocol + 1}))}, 1, true},
		{"an unfit image", &fakeEngine{guest: firstDies(says(protocol.Hello{Protocol: protocol.Protocol, Problem: "no shell"}))}, 1, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := openFake(t, test.engine).Run(t.Context(), Spec{})
			if started := test.engine.started.Load(); started != test.started || (err != nil) != test.fails {
				t.Errorf("started %d containers, and got the error %v", started, err)
			}
		})
	}
}

func TestWaitForATerminalEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err := openFake(t, &fakeEngine{guest: goodGuest}).Run(ctx, Spec{Terminal: make(chan WindowSize)})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got the error %v", err)
	}
}

func TestClosedSandboxStartsNothing(t *testing.T) {
	e := &fakeEngine{guest: goodGuest}
	s := openFake(t, e)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	s.Expect(nil)()
	if _, err := s.Run(t.Context(), Spec{}); !errors.Is(err, errClosed) || e.started.Load() > 0 {
		t.Errorf("started %d containers, and got the error %v", e.started.Load(), err)
	}
}
