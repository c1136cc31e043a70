package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Run runs one command in a container of its own, and returns when all of its processes have ended.
//
// A command that fails or hits a limit is a Result. An error means that the sandbox failed, that a write to Stdout
// or Stderr failed, or that ctx ended: then it is the cause of ctx. Whatever happens, a command runs at most once.
func (p *Pool) Run(ctx context.Context, spec Spec) (Result, error) {
	return p.run(ctx, spec, nil)
}

func (p *Pool) run(ctx context.Context, spec Spec, atEnd func(*execution, Result) error) (Result, error) {
	x := &execution{spec: spec, guard: &p.disk, stops: make(chan Limit, 1), linked: make(chan struct{}), atEnd: atEnd}
	if err := p.assign(ctx, x); err != nil {
		return Result{State: spec.State}, err
	}
	result, err := x.run(ctx)
	if !x.survivors {
		p.warm.retire(x.instance)
		return result, err
	}
	// Only the container's end stops them, and the caller may next read the files that they write.
	removal, cancel := clock.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	result.Abandoned = x.Remove(removal) != nil
	return result, err
}

// assign finds a container whose guest has accepted the command. Nothing has run yet, so one that was killed
// while it waited is simply replaced.
func (p *Pool) assign(ctx context.Context, x *execution) error {
	spec := x.spec
	exec := p.execMessage(spec)
	exec.KeepContainer = x.atEnd != nil
	if spec.Terminal != nil {
		size, _ := spec.Terminal(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		exec.Terminal = new(protocol.Resize(size))
	}
	for attempt := 1; ; attempt++ {
		c, err := p.warm.take(ctx, spec.Mounts)
		if err != nil {
			return err
		}
		x.instance, x.base = c, p.environment(c.hello, spec)
		exec.Trust = addTrust(x.base, spec.CAs)
		if exec.Trust != nil {
			p.warm.trust.Store(exec.Trust)
		}
		exec.Env = protocol.Convert[protocol.Raw](x.base.List())
		exec.Mounts, exec.Masks = c.mounts, nil
		for _, m := range c.masks {
			exec.Masks = append(exec.Masks, m.Mask)
		}
		var ready protocol.Ready
		keep := context.AfterFunc(ctx, func() { _ = c.session.Close() })
		err = c.control.Send(exec)
		if err == nil {
			err = c.await(&ready)
		}
		if keep() && err == nil && ready.Problem == "" {
			return nil
		}
		p.warm.retire(c)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case ready.Unmasked:
			return fmt.Errorf("%w: %s", ErrMoved, ready.Problem)
		case ready.WrongMount:
			return MountError(ready.Problem)
		case err == nil:
			return errors.New(ready.Problem)
		case attempt == attempts, errors.Is(err, protocol.ErrProtocol):
			return c.Explain(fmt.Errorf("a container did not take its command (%w)", err))
		}
	}
}

// execMessage returns the part of a command's Exec that does not depend on its container.
func (p *Pool) execMessage(spec Spec) protocol.Exec {
	exec := protocol.Exec{
		Script: protocol.Raw(spec.Script), Argv: protocol.Convert[protocol.Raw](spec.Argv),
		Dir:   protocol.Raw(cmp.Or(spec.Dir, Home)),
		State: protocol.State{Dir: protocol.Raw(spec.State.Dir), Env: protocol.Convert[protocol.Raw](spec.State.Env)},
		Stdin: spec.Stdin != nil, SplitStderr: spec.Stderr != nil, Timeout: spec.Timeout, Ports: spec.Ports,
		KeptHome: spec.KeptHome, Watch: protocol.Raw(spec.Watch), Monitor: protocol.Raw(spec.Monitor),
	}
	exec.Umask = spec.Umask
	if !spec.NoDiskLimit {
		exec.DiskLimit = max(p.info.Limits.Disk, 0)
	}
	if p.building || p.asBuilt {
		exec.Writable = []string{"/"}
	}
	for _, m := range spec.Mounts {
		if !m.ReadOnly && m.Kind != Memory {
			exec.Writable = append(exec.Writable, m.Target)
		}
	}
	return exec
}
