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
	holder, image := s.holderOf(request.Name)
	switch {
	case request.Verb == rpc.ServiceList:
		return rpc.Answer{Text: s.table()}
	case request.Verb == rpc.ServiceStart && len(request.Argv) > 0:
		return s.answerStart(ctx, request, caller, launch)
	case image != nil:
		return s.answerListed(ctx, request, caller, holder, image)
	case request.Verb == rpc.ServiceStart:
		return s.notListed(request.Name)
	}
	one := s.find(request.Name)
	switch {
	case one == nil:
		return failure("this agent has no service %s; `svc list` shows those that it has", request.Name)
	case request.Verb == rpc.ServiceLogs:
		return rpc.Answer{Text: one.Log.String()}
	}
	stop(one)
	return rpc.Answer{}
}

func (s *Set) answerStart(ctx context.Context, request rpc.Service, caller container.Link, launch Launch) rpc.Answer {
	if err := checkFree(s.Listed(), request.Name, request.Ports); err != nil {
		return failure("%v", err)
	}
	one := &Service{Name: request.Name}
	for _, p := range request.Ports {
		one.ports = append(one.ports, port{p, p})
	}
	run := launch.Run
	launch.Run = func(ctx context.Context, one *Service, started func(container.Link)) string {
		for _, p := range request.Ports {
			if err := caller.Listen(p); err != nil {
				return fmt.Sprintf("was not started: this command cannot give it port %d (%v); choose another", p, err)
			}
		}
		return run(ctx, one, started)
	}
	if err := s.start(ctx, one, launch); err != nil {
		return failure("%v", err)
	}
	if len(one.ports) == 0 {
		one.sleep(ctx, earlyExit)
	}
	ctx, cancel := context.WithTimeout(ctx, portTimeout)
	defer cancel()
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
	for _, p := range request.Ports {
		text += fmt.Sprintf(", at localhost:%d", p)
	}
	return rpc.Answer{Text: text}
}

// Start starts a service without ports for nestbox's own use. It returns once the service runs or has ended.
func (s *Set) Start(ctx context.Context, name string, launch Launch) (*Service, error) {
	one := &Service{Name: name, builtIn: true}
	return one, s.start(ctx, one, launch)
}

// start returns once the service runs or has ended.
func (s *Set) start(ctx context.Context, one *Service, launch Launch) error {
	if _, err := s.begin(one, launch); err != nil {
		return err
	}
	select {
	case <-one.started:
	case <-one.ended:
	case <-ctx.Done():
		// A start that nobody waits for any more is given up, with its question to the user.
		if !one.hasStarted() {
			one.cancel(errStopped)
			<-one.ended
		}
	}
	return nil
}

// begin adds a service and runs it in the background.
func (s *Set) begin(one *Service, launch Launch) (*Service, error) {
	life, cancel := context.WithCancelCause(s.life)
	one.Command, one.cancel, one.started, one.ended = launch.Command, cancel, make(chan struct{}), make(chan struct{})
	if err := s.add(one); err != nil {
		cancel(nil)
		return nil, err
	}
	go func() { one.end(s.run(life, one, launch)) }()
	return one, nil
}

// run returns how the service ended.
func (s *Set) run(ctx context.Context, one *Service, launch Launch) string {
	// The user's list and the number of agents at work bound the others.
	if one.isAgentsOwn() {
		if !s.quota.TryAcquire(1) {
			return fmt.Sprintf("was not started: a run may have %d services at once", maxPerRun)
		}
		defer s.quota.Release(1)
	}
	return launch.Run(ctx, one, func(link container.Link) {
		one.link = link
		close(one.started)
		s.introduce(one, true)
	})
}
