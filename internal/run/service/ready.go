package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/run/rpc"
)

const (
	// portTimeout is how long `svc start` waits for a command's ports, and portPoll how often it tries them.
	portTimeout, portPoll = 30 * time.Second, 50 * time.Millisecond
	// earlyExit is how long it waits for the failure of a service without ports.
	earlyExit = 500 * time.Millisecond
)

// awaitPorts reports whether the service has opened its ports before it or ctx has ended.
func (s *Service) awaitPorts(ctx context.Context) bool {
	isOpen := func(p port) bool { return s.hasStarted() && s.link.Connect(ctx, p.target, nil) == nil }
	// An image often exposes ports that it opens only when it is configured to.
	anyWillDo := s.image != nil && len(s.image.Ports) == 0
	for closed := slices.Clone(s.ports); ; {
		closed = slices.DeleteFunc(closed, isOpen)
		if len(closed) == 0 || anyWillDo && len(closed) < len(s.ports) {
			return true
		}
		if !s.sleep(ctx, portPoll) {
			return false
		}
	}
}

// awaitReady waits for the ports and the probe of a listed service. It returns what is missing, in words that follow
// the service's name, or "".
func (s *Service) awaitReady(ctx context.Context) (problem string) {
	ctx, cancel := context.WithTimeout(ctx, s.image.ReadyTimeout)
	defer cancel()
	late := fmt.Sprintf("within %v (ready_timeout)", s.image.ReadyTimeout)
	if !s.awaitPorts(ctx) {
		problem = "did not open its ports " + late
	}
	for problem == "" && len(s.image.probe) > 0 && !s.probePassed.Load() {
		if !s.sleep(ctx, portPoll) {
			problem = "did not pass its readiness check " + late
		}
	}
	if s.hasEnded() {
		return s.ending + " before it was ready"
	}
	s.wasReady.Store(s.wasReady.Load() || problem == "")
	return problem
}

// WasReady reports whether a listed service has ever been ready.
func (s *Service) WasReady() bool { return s.wasReady.Load() }

// AnswerProbe serves the program that tries a listed service's probe, in the service's container.
func (s *Service) AnswerProbe(ctx context.Context, request rpc.Service) rpc.Answer {
	switch request.Verb {
	case rpc.ServiceAwaitPorts:
		s.awaitPorts(ctx)
	case rpc.ServiceReady:
		s.probePassed.Store(true)
	default:
		return rpc.Answer{Code: 2, Error: "a service cannot start or stop services; do that from a command"}
	}
	return rpc.Answer{}
}

// sleep reports whether the time passed before the service or ctx ended.
func (s *Service) sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-s.ended:
		return false
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// AwaitEnd reports whether the service ends within that time.
func (s *Service) AwaitEnd(d time.Duration) bool { return !s.sleep(context.Background(), d) }
