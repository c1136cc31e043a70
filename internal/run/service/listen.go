// Package service listens on the host for the ports that the user has let into the sandbox.
package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/policy"
)

// maxConnections bounds the connections to one address. Further ones wait.
const maxConnections = 256

// Listeners are the open addresses of a run.
type Listeners struct {
	// Mappings have the ports that the system chose, where one was 0.
	Mappings []policy.PortMapping
	cancel   context.CancelFunc
	work     sync.WaitGroup
}

// Handler serves a connection that is meant for a port in the sandbox. It must return when ctx ends.
type Handler func(ctx context.Context, port uint16, conn net.Conn)

// Listen opens every address or none.
func Listen(specs []string, serve Handler) (*Listeners, error) {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Listeners{cancel: cancel}
	for _, spec := range specs {
		mappings, err := policy.ParsePublish(spec)
		for i := 0; err == nil && i < len(mappings); i++ {
			err = l.open(ctx, mappings[i], serve)
		}
		if err != nil {
			l.Close()
			return nil, fmt.Errorf("--publish %s: %w", spec, err)
		}
	}
	return l, nil
}

func (l *Listeners) open(ctx context.Context, m policy.PortMapping, serve Handler) error {
	listener, err := net.Listen("tcp", m.Address)
	if err != nil {
		return fmt.Errorf("%w; choose another port of this machine with HOSTPORT:%d", err, m.Port)
	}
	l.Mappings = append(l.Mappings, policy.PortMapping{Address: listener.Addr().String(), Port: m.Port})
	l.work.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	l.work.Go(func() {
		open := semaphore.NewWeighted(maxConnections)
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				// Out of descriptors, which passes.
				time.Sleep(50 * time.Millisecond)
				continue
			}
			if open.Acquire(ctx, 1) != nil {
				_ = conn.Close()
				return
			}
			l.work.Go(func() {
				serve(ctx, m.Port, conn)
				_ = conn.Close()
				open.Release(1)
			})
		}
	})
	return nil
}

// Close returns when every address and connection is closed.
func (l *Listeners) Close() {
	l.cancel()
	l.work.Wait()
}
