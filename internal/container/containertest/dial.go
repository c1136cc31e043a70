package containertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

var lastRequest atomic.Uint32

// Dial connects to spec.Serve in this process, as a process in the command's container would. ctx stands for the
// command: when it ends, so does the connection. The connection has no buffer, so a write waits for its reader.
// The request has a new Link with no server.
func Dial(ctx context.Context, spec container.Spec) net.Conn { return new(Link).Dial(ctx, spec) }

// Link is a fake container.Link. The zero value stands for a command that listens on no port.
type Link struct {
	// Accept plays the command's servers, and answers Connect.
	Accept func(ctx context.Context, port uint16, conn net.Conn) error

	mu    sync.Mutex
	ports map[uint16]bool
}

// Dial is like the function Dial, but the request has this Link.
func (l *Link) Dial(ctx context.Context, spec container.Spec) net.Conn {
	clientIn, serverOut := net.Pipe()
	serverIn, clientOut := net.Pipe()
	client, server := clientConn{halfConn{clientIn, clientOut}}, halfConn{serverIn, serverOut}
	hangUp := func() { _, _ = serverIn.Close(), serverOut.Close() }
	stop := context.AfterFunc(ctx, hangUp)
	request := &container.Request{Conn: server, ID: lastRequest.Add(1), Link: l, Base: protocol.Variables{}}
	request.Base.Apply(protocol.Convert[protocol.Raw](spec.Env))
	go func() {
		if spec.Serve != nil {
			spec.Serve(ctx, request)
		}
		_ = server.Close()
		_, _ = io.Copy(io.Discard, server)
		stop()
		hangUp()
	}()
	return client
}

// Listen implements container.Link.
func (l *Link) Listen(port uint16) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ports == nil {
		l.ports = map[uint16]bool{}
	}
	l.ports[port] = true
	return nil
}

// Unlisten implements container.Link.
func (l *Link) Unlisten(port uint16) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.ports, port)
	return nil
}

// Ports returns the ports that Listen has added and Unlisten has not taken away, in order.
func (l *Link) Ports() []uint16 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.ports))
}

// Connect implements container.Link.
func (l *Link) Connect(ctx context.Context, port uint16, conn net.Conn) error {
	if l.Accept == nil {
		return fmt.Errorf("nothing listens on port %d", port)
	}
	return l.Accept(ctx, port, conn)
}

// halfConn reads from Conn and writes to out, so that Close can end only the sending half, as a Request's does.
type halfConn struct {
	net.Conn
	out net.Conn
}

func (c halfConn) Write(p []byte) (int, error)        { return c.out.Write(p) }
func (c halfConn) Close() error                       { return c.out.Close() }
func (c halfConn) SetWriteDeadline(t time.Time) error { return c.out.SetWriteDeadline(t) }

func (c halfConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// clientConn closes like a Unix socket.
type clientConn struct{ halfConn }

func (c clientConn) CloseWrite() error { return c.out.Close() }
func (c clientConn) Close() error      { return errors.Join(c.out.Close(), c.Conn.Close()) }
