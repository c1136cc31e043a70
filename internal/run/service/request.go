package service

import (
	"context"
	"fmt"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// Launch says how to start a service.
type Launch struct {
	// Command is the service's command, for people and the model to read.
	Command string
	// Run runs the command until it or ctx ends, and calls started once it runs. It returns how the service ended, in
	// words that follow its name.
	Run func(ctx context.Context, service *Service, started func(container.Link)) (ending string)
}

// Answer serves one valid `svc` command. caller leads to the container in which that runs.
func (s *Set) Answer(ctx context.Context, request rpc.Service, caller container.Link, launch Launch) rpc.Answer {
	defer s.freePorts(caller, request.Name)
	switch request.Verb {
	case rpc.ServiceStart:
		return s.answerStart(ctx, request, caller, launch)
	case rpc.ServiceList:
		return rpc.Answer{Text: s.table()}
	}
	one := s.find(request.Name)
	switch {
	case one == nil:
		return rpc.Answer{
			Code: 1, Error: "this agent has no service " + request.Name + "; `svc list` shows those that it has",
		}
	case request.Verb == rpc.ServiceLogs:
		return rpc.Answer{Text: one.Log.String()}
	}
	stop(one)
	return rpc.Answer{}
}

func (s *Set) answerStart(ctx context.Context, request rpc.Service, caller container.Link, launch Launch) rpc.Answer {
	life, cancel := context.WithCancelCause(s.life)
	one := &Service{
		Name: request.Name, Command: launch.Command, ports: request.Ports,
		cancel: cancel, started: make(chan struct{}), ended: make(chan struct{}),
	}
	if err := s.add(one); err != nil {
		cancel(nil)
		return rpc.Answer{Code: 1, Error: err.Error()}
	}
	go func() { one.end(s.run(life, one, caller, launch)) }()
	select {
	case <-one.started:
	case <-one.ended:
	case <-ctx.Done():
		// A start that nobody waits for any more is given up, with its question to the user.
		if !one.hasStarted() {
			cancel(errStopped)
			<-one.ended
		}
	}

	open := one.awaitPorts(ctx)
	switch {
	case one.hasEnded():
		one.endKnown.Store(true)
		return rpc.Answer{Code: 1, Text: one.Log.String(), Error: one.Name + " " + one.ending}
	case !open:
		return rpc.Answer{Code: 1, Text: one.Log.String(), Error: fmt.Sprintf(
			"%s is running, but has not opened its ports within %v; "+
				"wait longer, or check --port against `svc logs %[1]s`", one.Name, portTimeout)}
	}
	text := one.Name + " is running"
	for _, port := range one.ports {
		text += fmt.Sprintf(", at localhost:%d", port)
	}
	return rpc.Answer{Text: text}
}

// run returns how the service ended.
func (s *Set) run(ctx context.Context, one *Service, caller container.Link, launch Launch) string {
	if !s.quota.TryAcquire(1) {
		return fmt.Sprintf("was not started: a run may have %d services at once", maxPerRun)
	}
	defer s.quota.Release(1)
	for _, port := range one.ports {
		if err := caller.Listen(port); err != nil {
			return fmt.Sprintf("was not started: this command cannot give it port %d (%v); choose another", port, err)
		}
	}
	return launch.Run(ctx, one, func(link container.Link) {
		one.link = link
		close(one.started)
		s.introduce(one)
	})
}
