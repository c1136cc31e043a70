package service

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/container"
)

const (
	// portTimeout is how long `svc start` waits for a service's ports, and portPoll how often it tries them.
	portTimeout, portPoll = 30 * time.Second, 50 * time.Millisecond
	// earlyExit is how long it waits for the failure of a service without ports.
	earlyExit = 500 * time.Millisecond
)

var errStopped = errors.New("was stopped")

// Service is one service of a Set.
type Service struct {
	Name string
	// Command is its arguments, quoted for a shell.
	Command string
	// Log takes its output.
	Log Log

	ports  []uint16
	cancel context.CancelCauseFunc
	// started is closed when link is set, and ended when ending is.
	started, ended chan struct{}
	link           container.Link
	ending         string
	// endKnown is set when the agent knows that the service has ended.
	endKnown atomic.Bool
}

// Stop ends the service for a reason that its agent will read. It does not wait.
func (s *Service) Stop(reason error) { s.cancel(fmt.Errorf("%w: %w", errStopped, reason)) }

func (s *Service) hasStarted() bool { return isClosed(s.started) }
func (s *Service) hasEnded() bool   { return isClosed(s.ended) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *Service) end(ending string) {
	s.cancel(nil)
	s.ending = ending
	close(s.ended)
}

// stop returns when the services' processes have ended.
func stop(services ...*Service) {
	for _, one := range services {
		one.cancel(errStopped)
	}
	for _, one := range services {
		<-one.ended
		one.endKnown.Store(true)
	}
}

// awaitPorts reports whether the service has opened them all.
func (s *Service) awaitPorts(ctx context.Context) bool {
	if len(s.ports) == 0 {
		s.sleep(ctx, earlyExit)
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, portTimeout)
	defer cancel()
	for _, port := range s.ports {
		for !s.hasStarted() || s.link.Connect(ctx, port, nil) != nil {
			if !s.sleep(ctx, portPoll) {
				return false
			}
		}
	}
	return true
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
