package link

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// Mux carries many connections over a Link. One end dials, and the other accepts.
type Mux struct{ session *yamux.Session }

// NewMux starts one end. Closing it closes the Link.
func NewMux(l *Link, dials bool) *Mux {
	config := yamux.DefaultConfig()
	// The Link may be down for a while, and its owner decides when to give up.
	config.EnableKeepAlive, config.ConnectionWriteTimeout = false, 365*24*time.Hour
	config.StreamOpenTimeout, config.StreamCloseTimeout = 0, 0
	config.MaxStreamWindowSize, config.LogOutput = window/2, io.Discard
	start := yamux.Server
	if dials {
		start = yamux.Client
	}
	// It fails only for a wrong config.
	session, _ := start(l, config)
	return &Mux{session}
}

// Close ends all connections.
func (m *Mux) Close() error { return m.session.Close() }

// Accept waits for the other end to dial.
func (m *Mux) Accept() (*Conn, error) {
	stream, err := m.session.AcceptStream()
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: stream}, nil
}

// Dial opens a connection. It waits only while the Link is full.
func (m *Mux) Dial(ctx context.Context) (net.Conn, error) {
	opened, failed := make(chan *Conn), make(chan error, 1)
	go func() {
		stream, err := m.session.OpenStream()
		if err != nil {
			failed <- err
			return
		}
		conn := &Conn{Conn: stream}
		select {
		case opened <- conn:
		case <-ctx.Done():
			_ = conn.Close()
		}
	}()
	select {
	case conn := <-opened:
		return conn, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Conn behaves like a socket, where a yamux stream's Close only ends its writing.
type Conn struct {
	net.Conn
	closed  atomic.Bool
	reading sync.Mutex
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	n, err := c.Conn.Read(p)
	if err != nil && c.closed.Load() {
		err = net.ErrClosed
	}
	return n, err
}

// CloseWrite has the other end read EOF.
func (c *Conn) CloseWrite() error { return c.Conn.Close() }

// Close returns at once, even if the Link is down, and ends the calls that wait.
func (c *Conn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	_ = c.SetDeadline(time.Now())
	go func() {
		_ = c.Conn.Close()
		// Nothing tells the other end to stop writing, so it must not be left waiting for room.
		c.reading.Lock()
		defer c.reading.Unlock()
		_ = c.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, c.Conn)
	}()
	return nil
}
