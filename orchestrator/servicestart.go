package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mask"
)

const (
	// portPatience is how long `svc start` waits for the ports, and earlyExit for the failure of a service without any.
	portPatience, earlyExit = 30 * time.Second, 500 * time.Millisecond
	portPoll                = 50 * time.Millisecond
	maskPoll                = 200 * time.Millisecond
)

var errServiceStopped = errors.New("was stopped")

// manageService answers one `svc` command.
func (g *grant) manageService(ctx context.Context, request *container.Request, asked rpc.Service) rpc.Answer {
	if err := rpc.CheckService(asked); err != nil {
		return rpc.Answer{Code: 2, Error: err.Error()}
	}
	if asked.Verb == rpc.ServiceStop && g.confined {
		g.reachedOut.Store(true)
		return rpc.Answer{Code: 1, Error: "a command that is rated low cannot stop a service"}
	}
	defer g.freePorts(request.Link, asked.Name)
	if asked.Verb != rpc.ServiceStart {
		return g.services.answer(asked)
	}
	one, err := g.startService(ctx, request, asked)
	if err != nil {
		return rpc.Answer{Code: 1, Error: err.Error()}
	}
	open := one.awaitPorts(ctx)
	switch {
	case isClosed(one.ended):
		g.services.markTold(one)
		return rpc.Answer{Code: 1, Text: one.log.String(), Error: one.name + " " + one.fate}
	case !open:
		return rpc.Answer{Code: 1, Text: one.log.String(), Error: fmt.Sprintf("%s is running, but has not opened its ports within %v; "+
			"wait longer, or check --port against `svc logs %[1]s`", one.name, portPatience)}
	}
	text := one.name + " is running"
	for _, port := range one.ports {
		text += fmt.Sprintf(", at localhost:%d", port)
	}
	return rpc.Answer{Text: text}
}

// freePorts lets a command use the ports of a service that has ended.
func (g *grant) freePorts(link container.Link, name string) {
	one := g.services.find(name)
	if one == nil {
		return
	}
	for _, port := range one.ports {
		if !slices.Contains(g.services.ports(nil), port) {
			// It fails only when the command has ended.
			_ = link.Unlisten(port)
		}
	}
}

func (g *grant) startService(ctx context.Context, request *container.Request, asked rpc.Service) (*serviceRun, error) {
	n, r, argv := g.node, g.node.run, protocol.Convert[string](asked.Argv)
	if dir := string(asked.Dir); g.source == fromUser && !locate.Within(dir, r.workspace.Root) &&
		(locate.Within(dir, "/tmp") || locate.Within(dir, container.Home)) {
		// It would start in the workspace instead, and a file server would show that.
		return nil, fmt.Errorf("under exec a service has a /tmp and a $HOME of its own, so it cannot start in %s; use a directory of the workspace", dir)
	}
	life, stop := context.WithCancelCause(r.life)
	one := &serviceRun{
		name: asked.Name, command: quoteArgv(argv), ports: asked.Ports, stop: stop, started: make(chan struct{}), ended: make(chan struct{}),
	}
	if err := g.services.add(one); err != nil {
		stop(nil)
		return nil, err
	}
	end := func(fate string) {
		stop(nil)
		r.services.Add(-1)
		one.fate = r.redactor.String(fate)
		close(one.ended)
	}
	if r.services.Add(1) > maxRunServices {
		end(fmt.Sprintf("was not started: a run may have %d services at once", maxRunServices))
		return one, nil
	}
	for _, port := range one.ports {
		if err := request.Link.Listen(port); err != nil {
			end(fmt.Sprintf("was not started: this command cannot give it port %d (%v); choose another", port, err))
			return one, nil
		}
	}

	if len(asked.Dir) > maxPath {
		asked.Dir = ""
	}
	// It has the agent's name and rights, but a directory and variables of its own, and takes no slot.
	beside := &node{
		run: r, id: n.id, parent: n.parent, above: n, depth: n.depth, space: n.space, caller: request, confined: g.confined,
		slot: slot{waiting: 1}, state: container.State{Dir: string(asked.Dir), Env: request.Changes(asked.Env)},
	}
	// A start that nobody waits for any more is given up, with its question to the user.
	keep := context.AfterFunc(ctx, func() {
		if !isClosed(one.started) {
			stop(errServiceStopped)
		}
	})
	defer keep()
	go func() { end(beside.runService(life, g, one, argv)) }()
	select {
	case <-one.started:
	case <-one.ended:
	}
	return one, nil
}

// runService returns how the service has ended.
func (n *node) runService(ctx context.Context, starter *grant, one *serviceRun, argv []string) string {
	r := n.run
	// A failure stops the command too.
	masks, _ := r.masks.Masks()
	result, err := n.execute(ctx, command{
		service: one, starter: starter, source: starter.source, intent: n.above.task, local: starter.local,
		spec: container.Spec{Argv: argv, Script: one.command, Env: starter.env, Stdout: &one.log, Started: func(ctx context.Context, link container.Link) {
			one.link = link
			close(one.started)
			starter.services.introduce(one)
			r.guardMasks(ctx, one, masks)
		}},
	})
	switch {
	case result.refused != "":
		return "was refused: " + result.refused
	case err != nil:
		return err.Error()
	}
	return strings.Join(slices.Concat([]string{fmt.Sprintf("ended with code %d", result.ExitCode)}, r.limitNotes(result.Result), result.refusals), "; ")
}

// introduce gives a new service and the older ones each other's ports, so that a server reaches its database.
func (s *services) introduce(one *serviceRun) {
	for _, other := range s.running() {
		if other == one || !isClosed(other.started) {
			continue
		}
		// One that uses such a port for itself keeps it.
		for _, port := range one.ports {
			_ = other.link.Listen(port)
		}
		for _, port := range other.ports {
			_ = one.link.Listen(port)
		}
	}
}

// guardMasks stops a service when a secret appears that its mounts, which cannot change, do not cover.
func (r *Run) guardMasks(ctx context.Context, one *serviceRun, covered []mask.Mask) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(maskPoll):
		}
		masks, err := r.masks.Masks()
		for _, m := range masks {
			if slices.ContainsFunc(covered, func(old mask.Mask) bool { return old.Inode == m.Inode }) {
				continue
			}
			// A socket is most likely the service's own.
			if info, statErr := os.Lstat(m.Path); statErr == nil && (info.IsDir() || info.Mode().IsRegular()) {
				err = fmt.Errorf("the secret file %q appeared or was replaced; start it again, and that file will be masked", m.Path)
			}
		}
		if err != nil {
			one.stop(fmt.Errorf("%w: %w", errServiceStopped, err))
			return
		}
	}
}

// awaitPorts reports whether the service has opened them all.
func (one *serviceRun) awaitPorts(ctx context.Context) bool {
	if len(one.ports) == 0 {
		select {
		case <-one.ended:
		case <-ctx.Done():
		case <-time.After(earlyExit):
		}
	}
	ctx, cancel := context.WithTimeout(ctx, portPatience)
	defer cancel()
	for _, port := range one.ports {
		for !isClosed(one.started) || one.link.Connect(ctx, port, nil) != nil {
			select {
			case <-one.ended:
				return false
			case <-ctx.Done():
				return false
			case <-time.After(portPoll):
			}
		}
	}
	return true
}
