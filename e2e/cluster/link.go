package cluster

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Link is a port on this machine's loopback that leads to the API server. It counts what it carries, and can be cut.
type Link struct {
	// Sent counts the bytes to the cluster.
	Sent atomic.Int64

	cluster  *Cluster
	listener net.Listener
	stop     context.CancelFunc

	mu sync.Mutex
	// mended is closed unless the link is cut.
	mended chan struct{}
}

// NewLink returns a Link, which the caller must close.
func (c *Cluster) NewLink() (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &Link{cluster: c, listener: listener, stop: stop, mended: make(chan struct{})}
	close(l.mended)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(ctx, conn)
		}
	}()
	return l, nil
}

// Kubeconfig returns a kubeconfig that goes through the link. Credentials is the YAML of its user, on one line.
func (l *Link) Kubeconfig(namespace, credentials string) []byte {
	return l.cluster.kubeconfig(l.address(), namespace, credentials)
}

// Cut lets nothing through, not even the end of a connection, until the caller mends the link.
func (l *Link) Cut() (mend func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	mended := make(chan struct{})
	l.mended = mended
	return sync.OnceFunc(func() { close(mended) })
}

// Close ends the link and its connections.
func (l *Link) Close() error {
	l.stop()
	return l.listener.Close()
}

func (l *Link) address() string { return l.listener.Addr().String() }

// pass waits while the link is cut.
func (l *Link) pass(ctx context.Context) {
	l.mu.Lock()
	mended := l.mended
	l.mu.Unlock()
	select {
	case <-mended:
	case <-ctx.Done():
	}
}

func (l *Link) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	l.pass(ctx)
	server, err := inNetwork(l.cluster.namespace("net"), func() (net.Conn, error) {
		return net.Dial("tcp", "127.0.0.1:443")
	})
	if err != nil {
		return
	}
	defer server.Close()
	ctx, ended := context.WithCancel(ctx)
	carry := func(to io.Writer, from io.Reader, count *atomic.Int64) {
		defer ended()
		buffer := make([]byte, 64<<10)
		for {
			n, readErr := from.Read(buffer)
			l.pass(ctx)
			count.Add(int64(n))
			if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
				return
			}
		}
	}
	go carry(server, client, &l.Sent)
	go carry(client, server, new(atomic.Int64))
	<-ctx.Done()
}
