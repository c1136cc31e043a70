package docker

import (
	"context"
	"fmt"
	"io"

	"github.com/docker/docker/api/types/versions"
	"github.com/hashicorp/yamux"

	"github.com/nestbox/nestbox/internal/container/docker/shims"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// takeSeat returns a place in a shared shim, or nil. Other runtimes have shims of their own, or put more into one.
func (e *Engine) takeSeat(ctx context.Context) *shims.Seat {
	runtime := e.runtimeName()
	hasAnnotations := versions.GreaterThanOrEqualTo(e.api.ClientVersion(), "1.43")
	if e.variant != nil || e.info.Podman || !hasAnnotations || runtime != "runc" && runtime != "crun" {
		return nil
	}
	return e.shims.Take(func(shim string) func() (shims.Anchor, error) {
		// The image may change while the anchor starts.
		config, host := e.configure(nil)
		host.Annotations = map[string]string{shims.Annotation: shim}
		return func() (shims.Anchor, error) {
			ctx := context.WithoutCancel(ctx)
			name := fmt.Sprintf("nestbox-%s-anchor-%d", e.run, e.started.Add(1))
			created, err := e.api.ContainerCreate(ctx, config, host, nil, nil, name)
			if err != nil {
				return nil, err
			}
			a := &anchor{instance: e.newInstance(created.ID)}
			// Close removes one that has failed.
			if err = a.start(ctx, created.Warnings, a.greet); err != nil {
				a.closePipe()
			}
			return a, err
		}
	})
}

// anchor implements shims.Anchor. Its guest waits for a command that never comes.
type anchor struct {
	*instance
	session *yamux.Session
}

func (a *anchor) greet(pipe io.ReadWriteCloser) (err error) {
	if a.session, err = protocol.HostSession(pipe); err == nil {
		_, err = a.session.OpenStream()
	}
	return err
}

func (a *anchor) Alive() bool { return !a.session.IsClosed() }
