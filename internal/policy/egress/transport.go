package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// lastWrite is how long the end of a request may take to go out after its response, if the connection is to be kept.
const lastWrite = 50 * time.Millisecond

// errStale means that the server has closed a connection that was kept, and not answered the request on it.
var errStale = errors.New("the server has closed the connection")

// serverConn makes one round trip after another on a connection that has been checked and dialed. It cannot dial, so a
// request can go nowhere else. Unlike http.Transport, it delivers a response that comes before the request has been
// sent, or after sending it has failed.
type serverConn struct {
	// scheme and target are those of all its requests, and address is what was dialed for them.
	scheme  string
	target  target
	address string
	conn    net.Conn
	in      *headReader
	// abort closes the connection below any TLS, and so never blocks.
	abort func() error
	// via is the host's proxy if conn leads to it and it is to forward the requests.
	via *url.URL

	// sent is closed once nothing reads the last request's body any more, and sendErr is then set.
	sent    chan struct{}
	sendErr error
	// body is the last response's, unless that is also the connection's last.
	body *trackedBody
	// used is set once it has been kept for another request.
	used bool
}

// connect gives the session a connection along an allowed route, and notes in that the address or the failure. It keeps
// the one that the session has, if it can.
func (s *session) connect(ctx context.Context, r *route, scheme string) {
	if kept := s.server; kept != nil && kept.scheme == scheme && kept.target == r.target && kept.isQuiet() {
		r.Address = kept.address
		return
	}
	s.disconnect()
	dialed := s.proxy.dial(ctx, r, scheme == "http" && s.ended == nil)
	if dialed == nil {
		return
	}
	stop := context.AfterFunc(ctx, func() { dialed.Close() })
	server := &serverConn{scheme: scheme, target: r.target, address: r.Address, conn: dialed, abort: func() error {
		stop()
		return dialed.Close()
	}}
	if r.forwarded(scheme == "http" && s.ended == nil) {
		server.via = r.via
	}
	if scheme == "https" {
		server.conn = s.proxy.secure(ctx, dialed, r, "http/1.1")
		if server.conn == nil {
			_ = server.abort()
			return
		}
	}
	server.in, s.server = newHeadReader(server.conn), server
}

// disconnect closes the session's connection to a server, if it has one.
func (s *session) disconnect() {
	if s.server == nil {
		return
	}
	_ = s.server.abort()
	if s.server.sent != nil {
		<-s.server.sent
	}
	s.server = nil
}

func (c *serverConn) RoundTrip(req *http.Request) (*http.Response, error) {
	c.send(req)
	if _, err := c.in.Peek(1); err != nil && c.used {
		return nil, errStale
	}
	for {
		c.in.limit()
		response, err := http.ReadResponse(c.in.Reader, req)
		c.in.unlimit()
		switch {
		case err != nil:
			return nil, err
		case response.StatusCode >= 200:
			c.track(response)
			return response, nil
		case response.StatusCode == http.StatusSwitchingProtocols && isWebSocket(req.Header) &&
			isWebSocket(response.Header):
			return response, nil
		case response.StatusCode < 100, response.StatusCode == http.StatusSwitchingProtocols:
			return nil, fmt.Errorf("unexpected status %d", response.StatusCode)
		}
		// ReverseProxy relays informational responses through this hook.
		relay := httptrace.ContextClientTrace(req.Context()).Got1xxResponse
		if err := relay(response.StatusCode, textproto.MIMEHeader(response.Header)); err != nil {
			return nil, err
		}
	}
}

func isWebSocket(header http.Header) bool {
	return strings.EqualFold(header.Get("Upgrade"), "websocket")
}

func (c *serverConn) send(req *http.Request) {
	write := req.Write
	if c.via != nil {
		authorize(req.Header, c.via)
		write = req.WriteProxy
	}
	c.sent, c.body = make(chan struct{}), nil
	send := func() {
		defer close(c.sent)
		c.sendErr = write(c.conn)
	}
	if req.Body == nil {
		send()
	} else {
		// A server may answer before it has read the body, and a client may wait for 100 Continue before it sends one.
		go send()
	}
}

// track makes the response's body close the connection, unless it is read to its end. Its own Close would read on.
func (c *serverConn) track(response *http.Response) {
	body := trackBody(response.Body, 0, c.abort)
	if response.Body != http.NoBody {
		body = trackBody(response.Body, response.ContentLength, c.abort)
	}
	response.Body = body
	if !response.Close {
		c.body = body
	}
}

// hasBuffered reports whether more than the head of the response has come.
func (c *serverConn) hasBuffered() bool { return c.in.Buffered() > 0 }

// rest keeps the connection for another request, and reports whether it can.
func (c *serverConn) rest() bool {
	select {
	case <-c.sent:
	case <-time.After(lastWrite):
		return false
	}
	c.used = true
	return c.sendErr == nil && c.body != nil && c.body.complete.Load()
}

// isQuiet reports whether the server has neither closed a connection at rest nor sent anything on it. It asks the
// kernel, since a goroutine that waited to read would cost each request a switch of threads.
func (c *serverConn) isQuiet() (quiet bool) {
	conn := c.conn
	for secured, ok := conn.(*tls.Conn); ok; secured, ok = conn.(*tls.Conn) {
		conn = secured.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok || c.hasBuffered() {
		return false
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
			quiet = errors.Is(err, syscall.EAGAIN)
		})
	}
	return quiet
}

// trackedBody is a request's or a response's body that notes whether it has been read to its end.
type trackedBody struct {
	from io.Reader
	// left is negative if the length is not known.
	left     int64
	complete atomic.Bool
	abort    func() error
}

// trackBody calls abort to close a body that is not complete. It also does when a read fails, since the server would
// wait for the rest of an upload.
func trackBody(from io.Reader, length int64, abort func() error) *trackedBody {
	b := &trackedBody{from: from, left: length, abort: abort}
	b.complete.Store(length == 0)
	return b
}

func (b *trackedBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.left -= int64(n)
	if err == io.EOF || b.left == 0 {
		b.complete.Store(true)
	} else if err != nil {
		_ = b.abort()
	}
	return n, err
}

func (b *trackedBody) Close() error {
	if b.complete.Load() {
		return nil
	}
	return b.abort()
}
