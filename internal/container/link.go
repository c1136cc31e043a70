package container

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

const (
	// maxConnections bounds the connections into one container. Further ones wait.
	maxConnections = 256
	// drainTimeout bounds the wait for the guest to close its half of a stream, which a healthy one does at once.
	drainTimeout = 2 * time.Second
)

// Link reaches the loopback interface of a running command. Its methods fail once the command has ended.
type Link interface {
	// Listen adds a port to those of Spec.Ports.
	Listen(port uint16) error
	// Unlisten takes a port away again.
	Unlisten(port uint16) error
	// Connect joins conn to a port that the command listens on, and returns when the command's side or ctx has
	// ended. With a nil conn it only tries the port.
	Connect(ctx context.Context, port uint16, conn net.Conn) error
}

// pipeLink implements Link over a container's pipe.
type pipeLink struct {
	session     *yamux.Session
	connections *semaphore.Weighted
}

// newLink may be called only after the command's stdin stream, if it has one, has been opened.
func newLink(session *yamux.Session) *pipeLink {
	return &pipeLink{session: session, connections: semaphore.NewWeighted(maxConnections)}
}

func (l *pipeLink) Listen(port uint16) error {
	return l.call(protocol.Port{Action: protocol.Listen, Port: port})
}

func (l *pipeLink) Unlisten(port uint16) error {
	return l.call(protocol.Port{Action: protocol.Unlisten, Port: port})
}

func (l *pipeLink) Connect(ctx context.Context, port uint16, conn net.Conn) error {
	if l.connections.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer l.connections.Release(1)
	stream, err := l.open(protocol.Port{Action: protocol.Dial, Port: port})
	if err != nil {
		return err
	}
	defer finish(stream)
	if conn == nil || !join(ctx, stream, conn) {
		return l.call(protocol.Port{Action: protocol.HangUp, Stream: stream.StreamID()})
	}
	return nil
}

// join copies both ways, and reports whether the stream came to its end.
func join(ctx context.Context, stream *yamux.Stream, conn net.Conn) bool {
	interrupt := func() { _, _ = stream.SetDeadline(time.Now()), conn.SetDeadline(time.Now()) }
	defer context.AfterFunc(ctx, interrupt)()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(stream, conn)
		_ = stream.Close()
	}()
	_, err := io.Copy(conn, stream)
	interrupt()
	<-sent
	_ = conn.SetDeadline(time.Time{})
	return err == nil
}

func (l *pipeLink) call(request protocol.Port) error {
	stream, err := l.open(request)
	if err == nil {
		finish(stream)
	}
	return err
}

func (l *pipeLink) open(request protocol.Port) (*yamux.Stream, error) {
	stream, err := l.session.OpenStream()
	if err != nil {
		return nil, err
	}
	_ = stream.SetDeadline(time.Now().Add(answerTimeout))
	var ready protocol.Ready
	err = protocol.NewConn(stream).Ask(request, &ready)
	if err == nil && ready.Problem != "" {
		err = errors.New(ready.Problem)
	}
	if err != nil {
		finish(stream)
		return nil, err
	}
	return stream, stream.SetDeadline(time.Time{})
}

// finish reads what is left, which would keep the guest from closing its half.
func finish(stream *yamux.Stream) {
	_ = stream.Close()
	_ = stream.SetReadDeadline(time.Now().Add(drainTimeout))
	_, _ = io.Copy(io.Discard, stream)
}
