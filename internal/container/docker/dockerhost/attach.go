package dockerhost

import (
	"context"
	"net"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
)

// ContainerAttach is the client's call under the watchdog. The client's own takes no notice of ctx once it has dialled.
func (e *Engine) ContainerAttach(
	ctx context.Context, id string, options container.AttachOptions,
) (_ types.HijackedResponse, err error) {
	trust := e.watchdog.trusted()
	ctx, release := e.watchdog.within(ctx)
	defer release()
	ctx, finish := e.watchdog.watchCall(ctx, "attach")
	defer func() { finish(err) }()

	type outcome struct {
		stream types.HijackedResponse
		err    error
	}
	done := make(chan outcome)
	go func() {
		stream, err := e.Client.ContainerAttach(ctx, id, options)
		select {
		case done <- outcome{stream, err}:
		case <-ctx.Done():
			if err == nil {
				stream.Close()
			}
		}
	}()
	select {
	case <-ctx.Done():
		return types.HijackedResponse{}, context.Cause(ctx)
	case got := <-done:
		if got.err == nil {
			conn := got.stream.Conn
			got.stream.Conn = watchedConn{conn, context.AfterFunc(trust, func() { _ = conn.Close() })}
		}
		return got.stream, got.err
	}
}

// watchedConn is an attached stream, which is cut when the engine is found to hang.
type watchedConn struct {
	net.Conn
	unwatch func() bool
}

func (c watchedConn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}

// CloseWrite implements types.CloseWriter.
func (c watchedConn) CloseWrite() error { return (&types.HijackedResponse{Conn: c.Conn}).CloseWrite() }
