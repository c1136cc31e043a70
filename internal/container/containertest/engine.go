package containertest

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Engine is a fake container.Engine that runs guests as goroutines. They speak the real protocol, so a test can
// make one misbehave.
type Engine struct {
	// Guest plays the nth container, counted from 1. The container ends when it returns.
	Guest func(n int64, control *protocol.Conn)
	// Failures is how many starts fail first.
	Failures int64
	// Remote, if set, says why the engine does not see this machine's files.
	Remote string
	// Started and Removed count containers, failed starts included.
	Started, Removed atomic.Int64
}

// Prepare implements container.Engine.
func (e *Engine) Prepare(context.Context, container.Setup) (container.Facts, error) {
	return container.Facts{CPUs: 1, Remote: e.Remote}, nil
}

// Variant implements container.Engine. The fake has none.
func (e *Engine) Variant(context.Context, container.Variant) (container.Engine, container.Facts, error) {
	return nil, container.Facts{}, errors.ErrUnsupported
}

// Builder implements container.Engine. The fake has none.
func (e *Engine) Builder() container.Builder { return nil }

// Release implements container.Engine.
func (*Engine) Release(context.Context, []container.Mount) error { return nil }

// Close implements container.Engine.
func (*Engine) Close(context.Context) error { return nil }

var errStart = errors.New("the engine is busy")

// Start implements container.Engine.
func (e *Engine) Start(
	_ context.Context, _ []container.Mount, connect func(io.ReadWriteCloser) error,
) (container.Container, error) {
	n := e.Started.Add(1)
	if n <= e.Failures {
		e.Removed.Add(1)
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
			e.Guest(n, protocol.NewConn(stream))
		}
	}()
	return &fakeContainer{engine: e, n: n, pipe: host}, connect(host)
}

// Await waits until exactly so many containers have been started and removed.
func (e *Engine) Await(t *testing.T, started, removed int) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for e.Started.Load() != int64(started) || e.Removed.Load() != int64(removed) {
		if time.Now().After(deadline) {
			t.Fatalf("%d containers were started and %d removed, want %d and %d",
				e.Started.Load(), e.Removed.Load(), started, removed)
		}
		time.Sleep(time.Millisecond)
	}
}

type fakeContainer struct {
	engine *Engine
	n      int64
	pipe   io.Closer
}

func (c *fakeContainer) ID() string            { return strconv.FormatInt(c.n, 10) }
func (*fakeContainer) Explain(err error) error { return err }

func (c *fakeContainer) Remove(context.Context) error {
	c.engine.Removed.Add(1)
	return c.pipe.Close()
}

// Accept plays a guest up to the start of its command, and reports whether it got there.
func Accept(control *protocol.Conn) bool {
	return control.Ask(protocol.Hello{Protocol: protocol.Protocol}, &protocol.Exec{}) == nil &&
		control.Ask(protocol.Ready{}, &protocol.Go{}) == nil
}

// IgnoreHost plays a guest that obeys nothing, until the pipe closes.
func IgnoreHost(control *protocol.Conn) {
	for {
		if _, err := control.Next(protocol.KindDeadline, protocol.KindStop); err != nil {
			return
		}
	}
}

// GoodGuest plays a guest whose command succeeds at once.
func GoodGuest(_ int64, control *protocol.Conn) {
	if Accept(control) && control.Send(protocol.Exit{}) == nil {
		IgnoreHost(control)
	}
}

// OpenPool returns a Pool on e that must have removed each container exactly once when the test ends.
func OpenPool(t *testing.T, e *Engine) *container.Pool {
	t.Helper()
	pool, err := container.NewPool(t.Context(), e, container.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pool.Close(); err != nil || e.Started.Load() != e.Removed.Load() {
			t.Errorf("Close gave %v, with %d containers started and %d removed",
				err, e.Started.Load(), e.Removed.Load())
		}
	})
	return pool
}
