package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/remedy"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// maxLoopOutput bounds what is kept of the reason why a loop failed.
const maxLoopOutput = 2000

// runLoop runs a subagent's loop in a container of its own, which can change nothing, and returns its answer.
func (s *Supervisor) runLoop(ctx context.Context, loop *Loop, work rpc.Assignment, checker *checker) (string, error) {
	a, e := loop.agent, s.Executor
	if err := a.slot.take(ctx); err != nil {
		return "", err
	}
	defer a.Services.StopAll()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	work.Tool, work.Window = loop.Tool.Spec(), loop.model.Info.Window
	server := &loopServer{loop: loop, checker: checker, abort: abort, assignment: work}
	output := truncate.New(maxLoopOutput)
	result, err := e.RunnerOf(a).Run(ctx, container.Spec{
		Argv: []string{protocol.GuestPath, protocol.ModeLoop}, Mounts: a.Workspace.LoopMounts(), Stdout: output,
		Serve: Grant{Loop: server.serve}.server(),
	})
	switch {
	case server.answered:
		return server.answer, server.verdict
	case err != nil:
		return "", e.Life.SandboxFailed(ctx, err)
	}
	return "", fmt.Errorf("its loop ended without an answer: %s",
		strings.TrimSpace(withNotes(output.String(), forUser(e.Limits.notes(result.Hit)))))
}

// loopServer serves a Loop to the agent.Agent in a subagent's container.
type loopServer struct {
	loop       *Loop
	checker    *checker
	assignment rpc.Assignment
	// abort ends the container. The reason stays on the host, where the container cannot change it.
	abort    context.CancelCauseFunc
	answer   string
	answered bool
	// verdict is set if the answer has failed its last check.
	verdict error
}

func (s *loopServer) serve(ctx context.Context, conn *protocol.Conn) {
	var reply protocol.Message = s.assignment
	for conn.Send(reply) == nil && !s.answered {
		frame, err := conn.Next(protocol.KindComplete, protocol.KindCall, protocol.KindAnswer)
		if err != nil {
			return
		}
		if reply, err = s.handle(ctx, frame); err != nil {
			// When ctx has ended, so has the container, for a reason that the Runner reports.
			if ctx.Err() == nil {
				s.abort(err)
			}
			return
		}
	}
}

func (s *loopServer) handle(ctx context.Context, frame protocol.Frame) (protocol.Message, error) {
	switch frame.Kind {
	case protocol.KindComplete:
		var complete rpc.Complete
		if err := frame.Decode(&complete); err != nil || len(complete.Request.Messages) == 0 {
			return nil, cmp.Or(err, protocol.ErrProtocol)
		}
		reply, err := s.loop.Model.Complete(ctx, complete.Request)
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
		result, err := s.loop.Tool.RunWithImages(ctx, call.Call)
		return rpc.CallResult(result), err
	default:
		var answer rpc.Answer
		if err := frame.Decode(&answer); err != nil {
			return nil, err
		}
		if answer.Error != "" {
			cause := truncate.New(maxLoopOutput)
			_, _ = cause.Write([]byte(answer.Error))
			return nil, remedy.Mark(errors.New(cause.String()), truncate.Beginning(answer.Remedy))
		}
		text, feedback, err := s.checker.answer(ctx, answer.Text)
		if err != nil && !errors.Is(err, ErrUnverified) {
			return nil, err
		}
		s.answer, s.answered, s.verdict = text, feedback == "", err
		return rpc.CallResult{Text: feedback}, nil
	}
}
