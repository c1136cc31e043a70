package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// work runs a subagent's loop in a container of its own. The caller gives its slot back with rest.
func (n *node) work(ctx context.Context, start *journal.AgentStart) (string, error) {
	r := n.run
	if err := n.slot.take(ctx, r.slots); err != nil {
		return "", err
	}
	defer n.services.stopAll()
	n.task = beginning(start.Task)
	assignment := rpc.Assignment{System: start.System, Task: start.Task, Tool: n.Spec(), Window: optionsOf(n.model).ContextWindow}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	loop := &subagentLoop{node: n, assignment: assignment, abort: abort}
	output := truncate.New(2000)
	rights := newGrant(n)
	rights.loop = loop
	result, err := r.runMasked(ctx, container.Spec{
		Argv: []string{protocol.GuestPath, protocol.ModeLoop}, Mounts: n.space.LoopMounts(), Stdout: output,
		Serve: rights.serve,
	})
	switch {
	case loop.answered:
		return loop.answer, nil
	case err != nil:
		return "", r.sandboxFailed(ctx, err)
	}
	return "", fmt.Errorf("its loop ended without an answer: %s", strings.TrimSpace(resultText(output.String(), r.limitNotes(result))))
}

// subagentLoop serves the loop in a subagent's container.
type subagentLoop struct {
	node       *node
	assignment rpc.Assignment
	// abort ends the container. The reason stays on the host, where the container cannot change it.
	abort    context.CancelCauseFunc
	answer   string
	answered bool
}

func (l *subagentLoop) serve(ctx context.Context, conn *protocol.Conn) {
	var reply protocol.Message = l.assignment
	for conn.Send(reply) == nil && !l.answered {
		frame, err := conn.Next(protocol.KindComplete, protocol.KindCall, protocol.KindAnswer)
		if err != nil {
			return
		}
		if reply, err = l.handle(ctx, frame); err != nil {
			// When ctx has ended, so has the container, for a reason that Run reports.
			if ctx.Err() == nil {
				l.abort(err)
			}
			return
		}
	}
}

func (l *subagentLoop) handle(ctx context.Context, frame protocol.Frame) (protocol.Message, error) {
	switch frame.Kind {
	case protocol.KindComplete:
		var complete rpc.Complete
		if err := frame.Decode(&complete); err != nil || len(complete.Request.Messages) == 0 {
			return nil, cmp.Or(err, protocol.ErrProtocol)
		}
		reply, err := l.node.Complete(ctx, complete.Request)
		if overflow, full := errors.AsType[*agent.OverflowError](err); full {
			return rpc.Completion{Overflow: overflow}, nil
		}
		// Reasoning is for the journal. In the loop's history it would be sent at every step, and never shrunk.
		reply.Message.Reasoning = ""
		return rpc.Completion{Reply: reply}, err
	case protocol.KindCall:
		var call rpc.Call
		if err := frame.Decode(&call); err != nil {
			return nil, err
		}
		text, err := l.node.Run(ctx, call.Call)
		return rpc.CallResult{Text: text}, err
	default:
		var answer rpc.Answer
		err := frame.Decode(&answer)
		l.answer, l.answered = answer.Text, err == nil
		return rpc.CallResult{}, err
	}
}
