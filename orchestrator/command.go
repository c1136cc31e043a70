package orchestrator

import (
	"cmp"
	"context"
	"io"
	"maps"
	"math"
	"net"
	"slices"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// source says who chose a command.
type source int

const (
	fromModel source = iota
	// fromAsk is the one command that a model has proposed for a request.
	fromAsk
	// fromFile is a row of the user's file of tasks.
	fromFile
	// fromUser is typed, and its streams are the user's own.
	fromUser
)

// command is a command from any source.
type command struct {
	// call is the model's call, if the command is one.
	call   string
	source source
	// risk is the tier that the model gives it, if any.
	intent, explanation, risk string
	// service is set for one, and starter is then the grant of the command that asked for it.
	service *serviceRun
	starter *grant
	// local holds ports of the container's localhost, with what the host answers there.
	local map[uint16]func(ctx context.Context, conn net.Conn)
	// spec holds the command and its streams. execute adds all that decides what it can do.
	spec container.Spec
}

// ending is how a command ended.
type ending struct {
	container.Result
	// refusals describe the connections that it did not get.
	refusals []string
	// answers are those of its subagents that finished.
	answers transcript.Answers
	// refused says why it did not run.
	refused string
	// confined and reachedOut are as in its grant.
	confined, reachedOut bool
}

// execute is the one path of every command: rate, approve, journal, wait for the snapshot, run, redact, journal.
func (n *node) execute(ctx context.Context, c command) (ending, error) {
	r := n.run
	start := &journal.CommandStart{
		Parent: n.parent, Call: c.call, Command: cmp.Or(quoteArgv(c.spec.Argv), c.spec.Script), Dir: n.state.Dir,
		UID: r.workspace.UID, User: r.sandbox.Info().User, Intent: c.intent, Explanation: c.explanation, Profile: r.options.Policy.Profile,
	}
	if c.service != nil {
		start.Service = c.service.name
	}
	if err := n.slot.take(ctx, r.slots); err != nil {
		return ending{}, err
	}
	tier := n.decide(ctx, c, start)
	r.record(n.id, start)
	// The audit log reads the events, and no command may start before its decision is in that log.
	r.flush()
	if r.Err() != nil {
		return ending{}, r.Err()
	}
	if start.Decision == journal.DecisionRefused {
		r.refused.Add(1)
		return ending{refused: start.Why}, context.Cause(ctx)
	}

	spec, rights := n.equip(c, start.Confined)
	rights.tier, rights.by = tier, start.By
	logged := truncate.New(maxLogged)
	if r.options.Policy.FullOutput && c.source != fromUser {
		tee(&spec, logged)
	}
	result := container.Result{State: n.state}
	err := n.awaitTurnToWrite(ctx, spec.Mounts)
	if err == nil {
		flush := func() {}
		if c.source != fromUser {
			flush = r.redactStreams(&spec)
		}
		r.commands.Add(1)
		rights.writing.change(+1)
		result, err = r.runMasked(ctx, spec)
		rights.writing.change(-1)
		if c.service == nil && c.source != fromModel {
			// Only a model has later commands.
			n.services.stopAll()
		}
		r.history.changed.Store(true)
		if !result.OutputCut {
			flush()
		}
	}

	end := &journal.CommandEnd{
		Call: c.call, Service: start.Service, ExitCode: result.ExitCode, Limits: protocol.Convert[string](result.Hit),
		DurationMS: result.Duration.Milliseconds(), Container: result.Container, Output: logged.String(),
	}
	if err != nil {
		err = r.sandboxFailed(ctx, err)
		end.Error = err.Error()
	}
	if result.State.Dir != n.state.Dir || !slices.Equal(result.State.Env, n.state.Env) {
		n.state = result.State
		end.State = new(journal.State(n.state))
	}
	r.record(n.id, end)
	return ending{
		Result: result, refusals: rights.traffic.refusals(), answers: rights.answers,
		confined: start.Confined && !n.confined, reachedOut: rights.reachedOut.Load(),
	}, err
}

// maxLogged is how many characters of a command's output the journal gets where it is logged in full.
const maxLogged = 8_000_000

// tee copies a command's streams to w. One goroutine writes both.
func tee(spec *container.Spec, w io.Writer) {
	for _, stream := range []*io.Writer{&spec.Stdout, &spec.Stderr} {
		if *stream != nil {
			*stream = io.MultiWriter(w, *stream)
		}
	}
}

// awaitTurnToWrite holds back a command that could change the workspace under a snapshot. Its container starts meanwhile.
func (n *node) awaitTurnToWrite(ctx context.Context, list []container.Mount) error {
	r := n.run
	if n.space.Kind() != mounts.Plain {
		return nil
	}
	select {
	case <-r.snapshotsTaken():
	default:
		if masked, err := r.masked(list); err == nil {
			defer r.sandbox.Prewarm(masked)()
		}
	}
	return r.awaitSnapshots(ctx)
}

// redactStreams puts the redactor before a command's writers, which are in memory and cannot fail.
func (r *Run) redactStreams(spec *container.Spec) (flush func()) {
	var writers []*redact.Writer
	for _, stream := range []*io.Writer{&spec.Stdout, &spec.Stderr} {
		if *stream != nil {
			writers = append(writers, r.redactor.Writer(*stream))
			*stream = writers[len(writers)-1]
		}
	}
	return func() {
		for _, w := range writers {
			_ = w.Flush()
		}
	}
}

// equip gives a command its mounts, variables, limits and grant.
func (n *node) equip(c command, confined bool) (container.Spec, *grant) {
	r, spec, rights := n.run, c.spec, newGrant(n)
	rights.call, rights.spawn, rights.traffic = c.call, c.source == fromModel, &traffic{node: n, call: c.call, confined: confined}
	spec.Mounts, spec.Dir, spec.State = n.space.Mounts(), r.workspace.Root, n.state
	spec.Env = slices.Concat(egress.Env(protocol.ProxyAddress), gitsync.Env(), r.options.Env, spec.Env)
	spec.Timeout, spec.MaxPause, spec.Serve = max(r.options.Timeout, 0), r.options.AgentWait, rights.serve
	if spec.MaxPause < 0 {
		spec.MaxPause = math.MaxInt64 / 2
	}
	if c.source == fromUser {
		spec.Mounts = n.space.OneOffMounts()
	} else {
		spec.MaxOutput = max(r.options.MaxOutput, 0)
	}
	if rights.confined = confined; confined {
		spec.Mounts = n.space.Confined().Mounts()
	}
	if spec.Terminal != nil {
		spec.Timeout = 0
	}
	rights.source, rights.local, rights.env, rights.services, rights.manage = c.source, c.local, c.spec.Env, &n.services, true
	if c.service != nil {
		rights.services, rights.manage, rights.spawn = c.starter.services, false, false
		spec.Timeout, spec.MaxOutput = 0, 0
	} else if c.source == fromUser {
		spec.Started = n.services.setForeground
	}
	spec.Ports = slices.AppendSeq(rights.services.ports(c.service), maps.Keys(c.local))
	// A service does not count, or nothing that the user makes during its life would be masked.
	if n.space.WritesHost() && !confined && c.service == nil {
		rights.writing.masks = r.masks
	}
	return spec, rights
}
