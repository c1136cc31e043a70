package wiring

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

const (
	// maxConnections bounds the connections into one container. Further ones wait.
	maxConnections = 256
	// A healthy guest answers, and closes its half of a stream, at once.
	answerTimeout, closePatience = 30 * time.Second, 2 * time.Second
)

// Link reaches the loopback of a running command, over its pipe. Its methods fail once the command has ended.
type Link struct {
	session *yamux.Session
	// open holds a token for each connection.
	open chan struct{}
}

// NewLink returns the Link of a command whose stream of stdin, if it has one, is open.
func NewLink(session *yamux.Session) *Link {
	return &Link{session: session, open: make(chan struct{}, maxConnections)}
}

// Listen adds a port to those of Spec.Ports.
func (l *Link) Listen(port uint16) error {
	return l.tell(protocol.Port{Action: protocol.Listen, Port: port})
}

// Unlisten takes a port away again.
func (l *Link) Unlisten(port uint16) error {
	return l.tell(protocol.Port{Action: protocol.Unlisten, Port: port})
}

// Connect joins conn to a port that the command listens on, and returns when the command's side or ctx has ended.
// With a nil conn it only tries the port.
func (l *Link) Connect(ctx context.Context, port uint16, conn net.Conn) error {
	select {
	case l.open <- struct{}{}:
		defer func() { <-l.open }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	stream, err := l.ask(protocol.Port{Action: protocol.Dial, Port: port})
	if err != nil {
		return err
	}
	defer finish(stream)
	if conn == nil || !join(ctx, stream, conn) {
		return l.tell(protocol.Port{Action: protocol.HangUp, Stream: stream.StreamID()})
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

func (l *Link) tell(request protocol.Port) error {
	stream, err := l.ask(request)
	if err == nil {
		finish(stream)
	}
	return err
}

func (l *Link) ask(request protocol.Port) (*yamux.Stream, error) {
	stream, err := l.session.OpenStream()
	if err != nil {
		return nil, err
	}
	_ = stream.SetDeadline(time.Now().Add(answerTimeout))
	var ready protocol.Ready
	if err = protocol.NewConn(stream).Ask(request, &ready); err == nil && ready.Problem != "" {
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
	_ = stream.SetReadDeadline(time.Now().Add(closePatience))
	_, _ = io.Copy(io.Discard, stream)
}
