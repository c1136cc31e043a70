package container

import (
	"context"
	"slices"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// LookUp returns those of the programs that a command with the Spec's mounts and variables would find. Like Probe, it
// runs nothing, and keeps its container for the next command. It finds none in a container that does not answer.
func (p *Pool) LookUp(ctx context.Context, spec Spec, programs []string) ([]string, error) {
	c, err := p.warm.take(ctx, spec.Mounts)
	if err != nil {
		return nil, err
	}
	env := p.environment(c.hello, spec)
	env.Apply(protocol.Convert[protocol.Raw](spec.State.Env))
	var found protocol.LookUp
	keep := context.AfterFunc(ctx, func() { _ = c.session.Close() })
	answered := c.control.Send(protocol.LookUp{Path: protocol.Raw(env["PATH"]), Names: programs}) == nil &&
		c.await(&found) == nil
	if keep() && answered {
		p.warm.putBack(c, spec.Mounts)
	} else {
		p.warm.retire(c)
	}
	missing := func(name string) bool { return !slices.Contains(found.Names, name) }
	return slices.DeleteFunc(slices.Clone(programs), missing), context.Cause(ctx)
}
