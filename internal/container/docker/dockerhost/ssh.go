package dockerhost

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/client"
)

const (
	// maxLogIns bounds the ssh log-ins under way. Each connection is one, and by default OpenSSH's server drops
	// connections at random once ten are logging in.
	maxLogIns = 8
	// logInTime is how long a connection counts as logging in if nothing comes back on it.
	logInTime = 10 * time.Second
)

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// paceLogIns must follow the options that replace the transport.
func paceLogIns(c *client.Client) error {
	if t, ok := c.HTTPClient().Transport.(*http.Transport); ok {
		t.DialContext = paced(t.DialContext)
	}
	return nil
}

func paced(dial dialer) dialer {
	turns := make(chan struct{}, maxLogIns)
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		select {
		case turns <- struct{}{}:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		done := sync.OnceFunc(func() { <-turns })
		conn, err := dial(ctx, network, address)
		if err != nil {
			done()
			return nil, err
		}
		time.AfterFunc(logInTime, done)
		return loggingIn{conn, done}, nil
	}
}

// loggingIn calls done when the server has answered, or the connection has ended.
type loggingIn struct {
	net.Conn
	done func()
}

func (c loggingIn) Read(p []byte) (int, error) {
	defer c.done()
	return c.Conn.Read(p)
}

func (c loggingIn) Close() error {
	defer c.done()
	return c.Conn.Close()
}

// CloseWrite implements types.CloseWriter.
func (c loggingIn) CloseWrite() error { return (&types.HijackedResponse{Conn: c.Conn}).CloseWrite() }
