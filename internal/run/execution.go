package run

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/run/hint"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
)

// execution is a command that the Gate has let through, as the handlers of its requests see it.
type execution struct {
	Command
	agent    *Agent
	decision decision
	traffic  *traffic
	// writer is nil for a command that can write nothing of the host's.
	writer *workspace.Writer
	// blocked is set when a confined command asks for what it cannot have.
	blocked atomic.Bool
	// tail is for the hints.
	tail hint.Tail
}

func (e *Executor) newExecution(a *Agent, c Command, d decision) *execution {
	x := &execution{Command: c, agent: a, decision: d, traffic: e.newTraffic(a, c, d.rights)}
	// A service does not count, or nothing that the user makes during its life would be masked.
	if x.writesHost() && c.service == nil {
		x.writer = a.Workspace.Host.Masks.NewWriter()
	}
	return x
}

func (x *execution) writesHost() bool {
	return x.listed == nil && x.Stage.AsRoot == nil && x.agent.Workspace.WritesHost() && !x.decision.rights.Confined
}

// beginWriting tells the masks and the checkpoints that changes to the user's files may be the command's.
func (x *execution) beginWriting() (end func(container.Result)) {
	if !x.writesHost() {
		return func(container.Result) {}
	}
	x.writer.Begin()
	endWriting := x.agent.Workspace.Host.Dir.Writing()
	return func(result container.Result) {
		if result.Abandoned {
			// By then the engine has removed the container, or the run has failed.
			time.AfterFunc(time.Minute, endWriting)
		} else {
			endWriting()
		}
		x.writer.End()
	}
}

// denied reports whether the command is confined, and notes that it has tried to reach beyond its container.
func (x *execution) denied() bool {
	if x.decision.rights.Confined {
		x.blocked.Store(true)
	}
	return x.decision.rights.Confined
}

// buildSpec gives a command its mounts, variables, limits and grant.
func (e *Executor) buildSpec(x *execution) container.Spec {
	if x.listed != nil {
		return listedSpec(x)
	}
	a, treatment, spec := x.agent, x.Origin.treatment(), x.Spec
	spec.Mounts = mountsOf(a, x.Origin, x.decision.rights)
	spec.KeptHome = e.KeptHome
	if x.Stage.Mounts != nil {
		spec.Mounts, spec.KeptHome = x.Stage.Mounts, false
	}
	spec.Dir, spec.State = a.Workspace.Host.Location.Root, a.Shell
	spec.Env = slices.Concat(x.traffic.env(), gitsync.Env(), a.Rights.Env, x.Spec.Env)
	spec.CAs += x.traffic.proxy.CA()
	// A set-up makes a system, which is the same for every user.
	if x.Stage.AsRoot == nil {
		spec.Env, spec.Umask = slices.Concat(e.Defaults.Env, spec.Env), e.Defaults.Umask
	}
	spec.Ports = slices.AppendSeq(a.Services.Ports(x.service), maps.Keys(x.Ports))
	spec.Serve = e.grant(x).server()
	if x.service != nil {
		// It runs, and prints, until it is stopped.
		return spec
	}
	if spec.Terminal == nil {
		spec.Timeout = max(cmp.Or(spec.Timeout, e.Limits.Timeout), 0)
	}
	spec.MaxPause = e.Limits.AgentWait
	if spec.MaxPause < 0 {
		spec.MaxPause = math.MaxInt64 / 2
	}
	if !treatment.trusted {
		spec.MaxOutput = max(e.Limits.MaxOutput, 0)
	}
	if treatment.foreground {
		spec.Started = a.Services.Foreground
	}
	return spec
}

func mountsOf(a *Agent, origin Origin, rights policy.Permissions) []container.Mount {
	switch {
	case rights.Confined:
		return a.layout().Confined().Mounts()
	case origin.treatment().foreground:
		return a.layout().OneOffMounts()
	}
	return a.layout().Mounts()
}

// grant returns what a command's container may ask of the host.
func (e *Executor) grant(x *execution) Grant {
	grant := Grant{
		Proxy: func(ctx context.Context, request *container.Request) {
			// A confined command is served too, by a proxy that refuses every host and puts that on record.
			x.denied()
			x.traffic.serve(ctx, request)
		},
		Forward: func(ctx context.Context, port uint16, conn net.Conn) {
			if !x.denied() {
				x.agent.Services.Connect(ctx, port, conn)
			}
		},
	}
	if !x.decision.rights.Confined {
		grant.Ports = x.Ports
	}
	if x.service == nil && !x.Stage.OwnNetwork {
		grant.Service = func(ctx context.Context, request *container.Request, service rpc.Service) rpc.Answer {
			return e.answerService(ctx, x, request, service)
		}
		grant.MCP = func(ctx context.Context, request *container.Request, asked rpc.MCP) rpc.Answer {
			return e.answerMCP(ctx, x, request, asked)
		}
	}
	if x.gallery != nil {
		grant.Picture = x.gallery.answer
	}
	if x.resignation != nil {
		grant.GiveUp = x.resignation.answer
	}
	if x.spawn != nil {
		grant.Spawn = func(ctx context.Context, request *container.Request, spawn rpc.Spawn) rpc.Answer {
			return x.spawn(ctx, x, request, spawn)
		}
	}
	return grant
}
