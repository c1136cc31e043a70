package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/container"
)

var errStopped = errors.New("was stopped")

// Service is one service of a Set.
type Service struct {
	Name string
	// Command is its arguments, quoted for a shell.
	Command string
	// Log takes its output.
	Log Log

	ports []port
	// image is set for a service that the user has listed, and builtIn for one that Set.Start has started.
	image   *Image
	builtIn bool

	cancel context.CancelCauseFunc
	// started is closed when link is set, and ended when ending is.
	started, ended chan struct{}
	link           container.Link
	ending         string
	// endKnown is set when the agent knows that the service has ended.
	endKnown atomic.Bool
	// probePassed and wasReady are for a listed service.
	probePassed, wasReady atomic.Bool
}

// Stop ends the service for a reason that its agent will read. It does not wait.
func (s *Service) Stop(reason error) { s.cancel(fmt.Errorf("%w: %w", errStopped, reason)) }

// Ending returns how the service has ended, in words that follow its name, or "" while it runs.
func (s *Service) Ending() string {
	if !s.hasEnded() {
		return ""
	}
	return s.ending
}

// Close ends the service and waits for that. It leaves no news for the agent.
func (s *Service) Close() { stop(s) }

func (s *Service) isAgentsOwn() bool { return s.image == nil && !s.builtIn }

// listensOn reports whether the service needs that port of its own container. It may be nil.
func (s *Service) listensOn(number uint16) bool {
	if s == nil {
		return false
	}
	isTarget := slices.ContainsFunc(s.ports, func(p port) bool { return p.target == number })
	return isTarget || s.image != nil && slices.Contains(s.image.exposed, number)
}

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
