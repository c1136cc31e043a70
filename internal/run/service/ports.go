package service

import (
	"cmp"
	"context"
	"net"
	"slices"

	"github.com/nestbox/nestbox/internal/container"
)

// reachable returns the running services of the Set, and the listed ones that none of its images hides.
func (s *Set) reachable() []*Service {
	services := s.Running()
	if s.outer == nil {
		return services
	}
	for _, one := range s.outer.reachable() {
		if holder, _ := s.holderOf(one.Name); holder != s {
			services = append(services, one)
		}
	}
	return services
}

// Ports returns those of the services that can be reached. If they are for a service's container, they leave out what
// that service needs for itself.
func (s *Set) Ports(except *Service) []uint16 {
	var ports []uint16
	for _, one := range s.reachable() {
		if one != except {
			ports = append(ports, localPorts(one.ports)...)
		}
	}
	return slices.DeleteFunc(ports, except.listensOn)
}

// Connect joins conn to the service with that port until either ends, and reports whether there is such a service.
func (s *Set) Connect(ctx context.Context, local uint16, conn net.Conn) bool {
	for _, one := range s.reachable() {
		i := slices.Index(localPorts(one.ports), local)
		if i >= 0 && one.hasStarted() {
			// To the client a failure is a connection that closes.
			_ = one.link.Connect(ctx, one.ports[i].target, conn)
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

// introduce gives the Set's services the ports of a new one, so that a server reaches its database. If it is mutual,
// the new one gets theirs too.
func (s *Set) introduce(one *Service, mutual bool) {
	for _, other := range s.Running() {
		if other == one || !other.hasStarted() {
			continue
		}
		other.forward(one.ports)
		if mutual {
			one.forward(other.ports)
		}
	}
}

// forward makes the service's container listen on another's ports. A service that uses one for itself keeps it.
func (s *Service) forward(ports []port) {
	for _, local := range slices.DeleteFunc(localPorts(ports), s.listensOn) {
		_ = s.link.Listen(local)
	}
}

// freePorts lets a command use the ports of a service that has ended.
func (s *Set) freePorts(caller container.Link, name string) {
	holder, _ := s.holderOf(name)
	one := cmp.Or(holder, s).find(name)
	if one == nil {
		return
	}
	for _, local := range localPorts(one.ports) {
		if !slices.Contains(s.Ports(nil), local) {
			// It fails only when the command has ended.
			_ = caller.Unlisten(local)
		}
	}
}
