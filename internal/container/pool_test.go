package container_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

func scratch(n int) []container.Mount {
	return []container.Mount{{Kind: container.Scratch, Source: strconv.Itoa(n), Target: "/tmp"}}
}

func TestPoolStartsOnlyWhatIsPrewarmed(t *testing.T) {
	e := &containertest.Engine{Guest: containertest.GoodGuest}
	s := containertest.OpenPool(t, e)
	s.Prewarm(scratch(0))()
	s.Prewarm(scratch(0))()
	e.Await(t, 1, 0)
	// The first command has other mounts, and so cannot have the waiting container.
	for i, want := range []string{"2", "1"} {
		result, err := s.Run(t.Context(), container.Spec{Mounts: scratch(1 - i)})
		if err != nil || result.Container != want {
			t.Errorf("command %d ran in container %q (%v), want %s", i, result.Container, err, want)
		}
	}
	e.Await(t, 2, 2)
}

func TestPoolIsBoundedAndMakesRoom(t *testing.T) {
	e := &containertest.Engine{Guest: containertest.GoodGuest}
	s := containertest.OpenPool(t, e)
	size := s.MaxSpares()
	for i := range 3 * size {
		s.Prewarm(scratch(i))()
		e.Await(t, i+1, max(i+1-size, 0))
	}
	for range 3 * size {
		s.Prewarm(nil)
	}
	e.Await(t, 4*size, 3*size)
}

func TestNoContainerServesTwice(t *testing.T) {
	s := containertest.OpenPool(t, &containertest.Engine{Guest: containertest.GoodGuest})
	var mu sync.Mutex
	used := map[string]bool{}
	var agents sync.WaitGroup
	for seed := range uint64(20) {
		agents.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 20 {
				mounts := scratch(random.IntN(12))
				s.Prewarm(mounts)()
				ctx, cancel := context.WithCancel(t.Context())
				cancelled := random.IntN(4) == 0
				if cancelled {
					go cancel()
				}
				result, err := s.Run(ctx, container.Spec{Mounts: mounts})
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
	firstDies := func(play func(*protocol.Conn)) *containertest.Engine {
		return &containertest.Engine{Guest: func(n int64, control *protocol.Conn) {
			if n > 1 {
				containertest.GoodGuest(n, control)
			} else {
				play(control)
			}
		}}
	}
	says := func(hello protocol.Hello) func(*protocol.Conn) {
		return func(control *protocol.Conn) { _ = control.Ask(hello, &protocol.Exec{}) }
	}
	for _, test := range []struct {
		name    string
		engine  *containertest.Engine
		started int64
		fails   bool
	}{
		{
			"a failed start", &containertest.Engine{Guest: containertest.GoodGuest, Failures: container.Attempts - 1},
			container.Attempts, false,
		},
		{"starts that keep failing", &containertest.Engine{Failures: 100}, container.Attempts, true},
		{"death before hello", firstDies(func(*protocol.Conn) {}), 2, false},
		{"death before ready", firstDies(says(protocol.Hello{Protocol: protocol.Protocol})), 2, false},
		{"death after go", firstDies(func(control *protocol.Conn) { containertest.Accept(control) }), 1, true},
		{"another protocol", firstDies(says(protocol.Hello{Protocol: protocol.Protocol + 1})), 1, true},
		{"an unfit image", firstDies(says(protocol.Hello{Protocol: protocol.Protocol, Problem: "no shell"})), 1, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := containertest.OpenPool(t, test.engine).Run(t.Context(), container.Spec{})
			if started := test.engine.Started.Load(); started != test.started || (err != nil) != test.fails {
				t.Errorf("started %d containers, and got the error %v", started, err)
			}
		})
	}
}

func TestWaitForATerminalEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	pool := containertest.OpenPool(t, &containertest.Engine{Guest: containertest.GoodGuest})
	_, err := pool.Run(ctx, container.Spec{Terminal: container.Sizes(make(chan container.WindowSize))})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got the error %v", err)
	}
}

func TestClosedPoolStartsNothing(t *testing.T) {
	e := &containertest.Engine{Guest: containertest.GoodGuest}
	s := containertest.OpenPool(t, e)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	s.Prewarm(nil)()
	if _, err := s.Run(t.Context(), container.Spec{}); !errors.Is(err, container.ErrClosed) || e.Started.Load() > 0 {
		t.Errorf("started %d containers, and got the error %v", e.Started.Load(), err)
	}
}
