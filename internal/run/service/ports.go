package service

import (
	"context"
	"net"
	"slices"

	"github.com/nestbox/nestbox/internal/container"
)

// Ports returns those of the running services, but for one, which may be nil.
func (s *Set) Ports(except *Service) []uint16 {
	var ports []uint16
	for _, one := range s.Running() {
		if one != except {
			ports = append(ports, one.ports...)
		}
	}
	return ports
}

// Connect joins conn to the service with that port until either ends, and reports whether there is such a service.
func (s *Set) Connect(ctx context.Context, port uint16, conn net.Conn) bool {
	for _, one := range s.Running() {
		if slices.Contains(one.ports, port) && one.hasStarted() {
			// To the client a failure is a connection that closes.
			_ = one.link.Connect(ctx, port, conn)
			return true
		}
	}
	return false
}

// ServePublished joins a connection from the host to the service with that port, or else to the foreground command.
func (s *Set) ServePublished(ctx context.Context, port uint16, conn net.Conn) {
	s.mu.Lock()
	foreground := s.foreground
	s.mu.Unlock()
	if !s.Connect(ctx, port, conn) && foreground != nil {
		_ = foreground.Connect(ctx, port, conn)
	}
}

// Foreground lets published ports reach the command that the user typed, and returns when ctx ends.
func (s *Set) Foreground(ctx context.Context, link container.Link) {
	s.setForeground(link)
	<-ctx.Done()
	s.setForeground(nil)
}

func (s *Set) setForeground(link container.Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.foreground = link
}

// introduce gives a new service and the older ones each other's ports, so that a server reaches its database.
func (s *Set) introduce(one *Service) {
	for _, other := range s.Running() {
		if other == one || !other.hasStarted() {
			continue
		}
		// A service that uses such a port for itself keeps it.
		for _, port := range one.ports {
			_ = other.link.Listen(port)
		}
		for _, port := range other.ports {
			_ = one.link.Listen(port)
		}
	}
}

// freePorts lets a command use the ports of a service that has ended.
func (s *Set) freePorts(caller container.Link, name string) {
	one := s.find(name)
	if one == nil {
		return
	}
	for _, port := range one.ports {
		if !slices.Contains(s.Ports(nil), port) {
			// It fails only when the command has ended.
			_ = caller.Unlisten(port)
		}
	}
}
