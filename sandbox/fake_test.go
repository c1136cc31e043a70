package sandbox

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container/engine"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// fakeEngine runs guests as goroutines. They speak the real protocol, so that a test can make one misbehave.
type fakeEngine struct {
	// guest plays the nth container, from 1. The container ends when it returns.
	guest func(n int64, control *protocol.Conn)
	// failures is how many starts fail first.
	failures         int64
	started, removed atomic.Int64
}

func (*fakeEngine) Prepare(context.Context, engine.Setup) (engine.Facts, error) {
	return engine.Facts{CPUs: 1}, nil
}

func (*fakeEngine) Release(context.Context, []engine.Mount) error { return nil }

func (*fakeEngine) Close(context.Context) error { return nil }

var errStart = errors.New("the engine is busy")

func (e *fakeEngine) Start(_ context.Context, _ []engine.Mount, connect func(io.ReadWriteCloser) error) (engine.Container, error) {
	n := e.started.Add(1)
	if n <= e.failures {
		e.removed.Add(1)
		return nil, errStart
	}
	host, guest := net.Pipe()
	session, err := protocol.GuestSession(guest)
	if err != nil {
		return nil, err
	}
	go func() {
		defer session.Close()
		if stream, err := session.AcceptStream(); err == nil {
			e.guest(n, protocol.NewConn(stream))
		}
	}()
	return &fakeContainer{engine: e, n: n, pipe: host}, connect(host)
}

// await waits until exactly so many containers have been started and removed.
func (e *fakeEngine) await(t *testing.T, started, removed int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); e.started.Load() != int64(started) || e.removed.Load() != int64(removed); {
		if time.Sleep(time.Millisecond); time.Now().After(deadline) {
			t.Fatalf("%d containers were started and %d removed, want %d and %d", e.started.Load(), e.removed.Load(), started, removed)
		}
	}
}

type fakeContainer struct {
	engine *fakeEngine
	n      int64
	pipe   io.Closer
}

func (c *fakeContainer) ID() string            { return strconv.FormatInt(c.n, 10) }
func (*fakeContainer) Explain(err error) error { return err }

func (c *fakeContainer) Remove(context.Context) error {
	c.engine.removed.Add(1)
	return c.pipe.Close()
}

// accept plays a guest up to the start of its command, and reports whether it got there.
func accept(control *protocol.Conn) bool {
	return control.Ask(protocol.Hello{Protocol: protocol.Protocol}, &protocol.Exec{}) == nil && control.Ask(protocol.Ready{}, &protocol.Go{}) == nil
}

// ignoreHost plays a guest that obeys nothing, until the pipe closes.
func ignoreHost(control *protocol.Conn) {
	for {
		if _, err := control.Next(protocol.KindDeadline, protocol.KindStop); err != nil {
			return
		}
	}
}

func goodGuest(_ int64, control *protocol.Conn) {
	if accept(control) && control.Send(protocol.Exit{}) == nil {
		ignoreHost(control)
	}
}

// openFake returns a Sandbox that must have removed each container exactly once when the test ends.
func openFake(t *testing.T, e *fakeEngine) *Sandbox {
	t.Helper()
	s, err := open(t.Context(), e, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil || e.started.Load() != e.removed.Load() {
			t.Errorf("Close gave %v, with %d containers started and %d removed", err, e.started.Load(), e.removed.Load())
		}
	})
	return s
}
