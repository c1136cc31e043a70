// Package guestcmd is the part of subagents that runs in containers: the `agent` command, which asks the host for
// one, and the subagent's loop, which asks the host for every completion and every command.
package guestcmd

import (
	"context"
	"net"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Loop works on the task that the host assigns. When a limit ends the subagent, the host ends the container.
func Loop(ctx context.Context) error {
	socket, err := net.Dial("unix", protocol.Socket)
	if err != nil {
		return err
	}
	defer socket.Close()
	h := &host{conn: protocol.NewConn(socket)}
	if err := h.conn.Ask(protocol.Join{}, &h.assignment); err != nil {
		return err
	}
	loop := agent.Agent{
		Model: h, Tools: []agent.Tool{h}, Window: h.assignment.Window,
		History: []agent.Message{{Role: agent.RoleSystem, Text: h.assignment.System}},
	}
	text, err := loop.Run(ctx, h.assignment.Task)
	if err != nil {
		return err
	}
	// The host's receipt keeps the container alive until the answer has arrived.
	return h.conn.Ask(protocol.Answer{Text: text}, &protocol.CallResult{})
}

// host is the loop's Model and its Tool.
type host struct {
	conn       *protocol.Conn
	assignment protocol.Assignment
}

func (h *host) Complete(_ context.Context, request agent.Request) (agent.Reply, error) {
	var completion protocol.Completion
	err := h.conn.Ask(protocol.Complete{Request: request}, &completion)
	if completion.Overflow != nil {
		err = completion.Overflow
	}
	return completion.Reply, err
}

func (h *host) Spec() agent.ToolSpec { return h.assignment.Tool }

func (h *host) Run(_ context.Context, call agent.Call) (string, error) {
	var result protocol.CallResult
	err := h.conn.Ask(protocol.Call{Call: call}, &result)
	return result.Text, err
}
