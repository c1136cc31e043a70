package guest

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// downloadBuffer is the most that one write passes from the host to a connection.
const downloadBuffer = 128 << 10

// relay turns connections from inside the container into streams to the host, without reading them.
type relay struct {
	session *yamux.Session
	// streams bounds the open streams, so that an eager command waits instead of breaking the host's bound.
	streams *semaphore.Weighted
	// handover, unless it is nil, takes the connections to the proxy's port in the place of the pipe.
	handover *net.UnixConn
}

func newRelay(session *yamux.Session, handover *net.UnixConn) *relay {
	return &relay{session: session, streams: semaphore.NewWeighted(protocol.MaxStreams), handover: handover}
}

// acquire waits for room for a stream. Without a context that can end, it cannot fail.
func (r *relay) acquire() { _ = r.streams.Acquire(context.Background(), 1) }

// serve starts each stream with first, unless that is nil.
func (r *relay) serve(listener net.Listener, first protocol.Message) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			// Out of descriptors or memory, which passes.
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if first == (proxyRequest{}) && handOver(r.handover, conn) {
			_ = conn.Close()
			continue
		}
		r.acquire()
		go func() {
			defer r.streams.Release(1)
			r.forward(conn, first)
		}()
	}
}

func (r *relay) forward(conn net.Conn, first protocol.Message) {
	defer conn.Close()
	stream, err := r.session.OpenStream()
	if err != nil || first != nil && protocol.NewConn(stream).Send(first) != nil {
		return
	}
	splice(conn, stream, func() {
		if first != nil {
			go r.hangUp(stream.StreamID())
		}
	})
}

// hangUp has the host end a connection, to which a server could otherwise write for ever.
func (r *relay) hangUp(id uint32) {
	r.acquire()
	defer r.streams.Release(1)
	if stream, err := r.session.OpenStream(); err == nil {
		_ = protocol.NewConn(stream).Send(protocol.Forward{Gone: id})
		_ = stream.Close()
		_, _ = io.Copy(io.Discard, stream)
	}
}

// splice copies both ways until both have ended. It calls gone if conn takes no more.
func splice(conn net.Conn, stream *yamux.Stream, gone func()) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(stream, conn)
		// yamux closes only the sending half.
		_ = stream.Close()
	}()
	// The wrapper hides ReadFrom, which would take small steps.
	if _, err := io.CopyBuffer(struct{ io.Writer }{conn}, stream, make([]byte, downloadBuffer)); err != nil {
		gone()
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	// If the process went away first, the host must not wait for room to write.
	_, _ = io.Copy(io.Discard, stream)
	<-sent
}

// proxyRequest comes before the bytes of a connection to the proxy's port. The host reads it as an rpc.Proxy.
type proxyRequest struct{}

func (proxyRequest) Kind() protocol.Kind { return protocol.KindProxy }
