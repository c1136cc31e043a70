package egress

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// MaxConnections is how many connections one Client may hold. One more is told so and closed.
const MaxConnections = 256

const (
	// maxHead bounds a request's line and headers, and a response's.
	maxHead = 256 << 10
	// Each write is a frame on the container's pipe, so large ones are what makes a download fast.
	copyBuffer = 256 << 10
	// linger is how long a connection is still read from if it is over the limit, or after its last response.
	linger = 2 * time.Second
)

// Client serves the connections of one container.
type Client struct {
	proxy *Proxy
	hooks Hooks
	slots *semaphore.Weighted
}

// NewClient returns the Client for one container.
func (p *Proxy) NewClient(hooks Hooks) *Client {
	if hooks.Decided == nil {
		hooks.Decided = func(Decision) {}
	}
	if hooks.Explain == nil {
		hooks.Explain = Decision.Explanation
	}
	return &Client{proxy: p, hooks: hooks, slots: semaphore.NewWeighted(MaxConnections)}
}

// Serve speaks HTTP or SOCKS5 on conn until both sides are done or ctx ends. It returns with everything closed, and
// calls no hook after that. conn.Close must close only the sending half and be safe to call twice, and deadlines must
// unblock conn.
func (c *Client) Serve(ctx context.Context, conn net.Conn) {
	s := &session{Client: c, conn: conn, in: newHeadReader(conn), overLimit: !c.slots.TryAcquire(1)}
	if s.overLimit {
		_ = conn.SetDeadline(time.Now().Add(linger))
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(past()) })()

	if first, err := s.in.Peek(1); err == nil && first[0] == socksVersion {
		s.serveSOCKS(ctx)
	} else if err == nil {
		s.serveHTTP(ctx)
	}
	if !s.overLimit {
		c.slots.Release(1)
	}
	conn.Close()

	// A client that is still sending its body would otherwise block, and never read its answer.
	_ = conn.SetReadDeadline(time.Now().Add(linger))
	if ctx.Err() == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}

func past() time.Time { return time.Unix(1, 0) }

// session is one connection from a container.
type session struct {
	*Client
	conn net.Conn
	in   *headReader
	// overLimit is set if the container held all the connections that it may.
	overLimit bool
	// ended is set if the connection is the inside of a tunnel, whose requests the proxy reads.
	ended *endedTunnel
	// server is nil, or the connection that the last request went over.
	server *serverConn
}

// decide does not report its decision.
func (s *session) decide(ctx context.Context, req request) route {
	if !s.overLimit {
		return s.proxy.decide(ctx, req, s.hooks.Approve)
	}
	r := route{Decision: Decision{Host: printable(req.host, maxName), Port: req.port}}
	return r.refuse(&refusal{reason: fmt.Sprintf("the connection to %s is one more than the %d that a command may hold",
		r.Host, MaxConnections)})
}

// headReader is a buffered reader that can bound the head of a message, and then let its body through.
type headReader struct {
	*bufio.Reader
	source *io.LimitedReader
}

func newHeadReader(r io.Reader) *headReader {
	source := &io.LimitedReader{R: r, N: math.MaxInt64}
	return &headReader{bufio.NewReader(source), source}
}

// limit allows maxHead bytes to be read until unlimit, which reports whether the limit was reached.
func (r *headReader) limit() { r.source.N = maxHead }

func (r *headReader) unlimit() (reached bool) {
	reached, r.source.N = r.source.N <= 0, math.MaxInt64
	return reached
}

// bufferPool is an httputil.BufferPool of buffers of copyBuffer bytes.
type bufferPool struct{ pool sync.Pool }

var copyBuffers bufferPool

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, copyBuffer)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put(&buffer) }

// pump copies until from ends. It hides ReadFrom and WriteTo, which would use small buffers of their own.
func pump(to io.Writer, from io.Reader, buffer []byte) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer)
	return err
}
