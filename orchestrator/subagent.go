package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const maxPath = 4096

var errCallerGone = kindError{errors.New("its caller has ended"), context.Canceled}

// runSubagent answers one `agent` command.
func (g *grant) runSubagent(ctx context.Context, request *container.Request, spawn rpc.Spawn) rpc.Answer {
	parent, r := g.node, g.node.run
	if len(spawn.Dir) > maxPath {
		spawn.Dir = ""
	}
	if refusal := g.admit(&spawn); refusal.Code != 0 {
		return refusal
	}
	// `agent` sends nothing more, so the end of its stream means that it was killed.
	wanted, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		_, _ = request.Read(make([]byte, 1))
		cancel(errCallerGone)
	}()
	defer request.Pause()()
	g.writing.change(-1)
	defer g.writing.change(+1)
	parent.slot.release(r.slots, +1)

	child := parent.newChild(container.State{Dir: string(spawn.Dir), Env: request.Changes(spawn.Env)})
	child.caller, child.confined, spawn.Env = request, g.confined, nil
	answer := g.attend(wanted, child, spawn)

	// The command goes on only with a slot. If it ends first, its agent takes one before its next step.
	parent.slot.release(r.slots, -1)
	_ = parent.slot.take(ctx, r.slots)
	return answer
}

// admit counts a subagent and narrows its rights to the grant's. An answer with a code refuses it.
func (g *grant) admit(spawn *rpc.Spawn) rpc.Answer {
	parent, r := g.node, g.node.run
	if r.subagentModel == nil && r.replayed == nil {
		return rpc.Answer{Code: 2, Error: "there are no subagents, because nestbox was started without a model; do this work yourself"}
	}
	if err := prompt.CheckTask(spawn.Task); err != nil {
		return rpc.Answer{Code: 2, Error: err.Error()}
	}
	if g.confined {
		g.reachedOut.Store(true)
		spawn.ReadOnly = true
	}
	if spawn.Private && (spawn.ReadOnly || parent.space.Kind() == mounts.ReadOnly) {
		return rpc.Answer{Code: 2, Error: "a read-only workspace cannot take a private subagent's changes; leave out --private"}
	}
	if err := r.ledger.admit(parent.depth + 1); err != nil {
		g.refused.Do(func() { r.record(parent.id, &journal.Notice{Text: "a subagent was refused: " + err.Error()}) })
		return rpc.Answer{Code: 3, Error: err.Error()}
	}
	return rpc.Answer{}
}

func (n *node) newChild(state container.State) *node {
	id := strconv.FormatInt(n.children.Add(1), 10)
	if n.depth > 0 {
		id = n.id + "." + id
	}
	return n.child(id, state)
}

// attend sees a subagent from its start to its end.
func (g *grant) attend(ctx context.Context, child *node, spawn rpc.Spawn) rpc.Answer {
	parent, r, began := g.node, g.node.run, time.Now()
	kind, base := child.space.Kind(), snapshot.Hash{}
	var err error
	if spawn.ReadOnly {
		child.space, kind = child.space.readOnly(child.id), mounts.ReadOnly
		defer child.space.release()
	} else if spawn.Private {
		kind = mounts.Private
		base, err = parent.space.freeze(ctx)
	}
	start := child.startEvent(kind)
	start.Call, start.Task = g.call, r.redactor.String(spawn.Task)
	start.Occurrence = g.occurrence(start.Task)
	if r.record(child.id, start); parent.player != nil {
		parent.replayChild(child, start)
	}

	var answer rpc.Answer
	work := func() (err error) {
		answer.Text, err = child.work(ctx, start)
		return err
	}
	if !spawn.Private {
		err = work()
		child.rest()
	} else if err == nil {
		tree, failure := child.inPrivate(ctx, base, work)
		var changes []snapshot.Change
		if changes, err = parent.space.settle(ctx, child.id, base, tree, failure); err != nil {
			answer.Patch, answer.PatchPath = r.patchOf(changes), "/tmp/agent-"+child.id+".patch"
			if len(changes) > 0 && len(answer.Patch) == 0 {
				err = fmt.Errorf("%w; its changes do not fit in a patch, and the user can get them with `nestbox apply --agent %s`", err, child.id)
			}
		}
	}
	if errors.Is(err, context.Canceled) {
		err = errCallerGone
	}
	r.record(child.id, &journal.AgentEnd{Outcome: outcome(answer.Text, err), Usage: child.usage, DurationMS: time.Since(began).Milliseconds()})
	switch {
	case err == nil:
		g.keepAnswer(start.Task, r.redactor.String(answer.Text))
	case errors.Is(err, ErrConflict):
		answer.Code, answer.Error = 4, err.Error()
	case outOfBudget(err):
		answer.Code, answer.Error = 3, "the subagent failed: "+err.Error()
	default:
		answer.Code, answer.Error = 1, "the subagent failed: "+err.Error()
	}
	return answer
}
