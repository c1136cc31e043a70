package gateway

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"time"
)

// ServeConn answers the requests on one connection, and returns when the last is over. conn must honour deadlines.
func (g *Gateway) ServeConn(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	if !g.connections.TryAcquire(1) {
		return
	}
	defer g.connections.Release(1)
	closed := make(chan struct{})
	server := &http.Server{
		Handler: g, MaxHeaderBytes: maxHeader, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(closed)
			}
		},
	}
	// Serve returns as soon as the listener has no second connection, while the first is still being served.
	_ = server.Serve(&oneConn{conn: conn})
	for done := ctx.Done(); ; done = nil {
		select {
		case <-closed:
			return
		case <-done:
			// Closing may end only the sending half.
			_ = conn.Close()
			_ = conn.SetDeadline(time.Now())
		}
	}
}

// oneConn is a listener that ends after one connection.
type oneConn struct {
	conn  net.Conn
	taken bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
