package orchestrator

import (
	"context"
	"fmt"
	"net"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/service"
)

// openPublished listens for the whole run, so that a port which is taken is found before any work is done.
func (r *Run) openPublished() (err error) {
	if r.published, err = service.Listen(r.options.Network.Publish, r.root.services.admit); err != nil {
		return optionsError(err)
	}
	for _, m := range r.published.Mappings {
		r.warn(fmt.Sprintf("port %d of the sandbox is published at http://%s", m.Port, m.Address))
	}
	return nil
}

// admit leads a connection from the host to the service with that port, or else to the command that the user typed.
func (s *services) admit(ctx context.Context, port uint16, conn net.Conn) {
	s.mu.Lock()
	foreground := s.foreground
	s.mu.Unlock()
	if !s.connect(ctx, port, conn) && foreground != nil {
		// To the client a failure is a connection that closes.
		_ = foreground.Connect(ctx, port, conn)
	}
}

// setForeground holds a command's link until it ends.
func (s *services) setForeground(ctx context.Context, link container.Link) {
	set := func(to container.Link) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.foreground = to
	}
	set(link)
	<-ctx.Done()
	set(nil)
}
