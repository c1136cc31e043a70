// Package guestcmd holds the programs that run inside containers and call the host: the `agent` and `svc` commands,
// and a subagent's loop, which asks the host for every completion and every command.
package guestcmd

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/remedy"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// Subagent runs Loop on a connection to the host. It is the program of a subagent's container.
func Subagent(ctx context.Context) error {
	socket, err := net.Dial("unix", protocol.Socket)
	if err != nil {
		return err
	}
	defer socket.Close()
	return Loop(ctx, socket)
}

// Loop works on the task that the host at the other end of conn assigns. When a limit ends the subagent, the host
// ends the container, and with it the connection.
func Loop(ctx context.Context, conn io.ReadWriter) error {
	h := &host{conn: protocol.NewConn(conn)}
	if err := h.conn.Ask(rpc.Join{}, &h.assignment); err != nil {
		return err
	}
	loop := agent.Agent{
		Model: h, Tools: []agent.Tool{h}, Window: h.assignment.Window,
		History: []agent.Message{{Role: agent.RoleSystem, Text: h.assignment.System}},
	}
	for task, images := h.assignment.Task, h.assignment.Images; ; images = nil {
		text, err := loop.RunWithImages(ctx, task, images)
		if err != nil {
			// The host knows its own errors, but not those of the loop, such as a reply that is always cut.
			failure := rpc.Answer{Error: err.Error(), Remedy: remedy.Of(err)}
			return errors.Join(err, h.conn.Ask(failure, &rpc.CallResult{}))
		}
		// The host's receipt keeps the container alive until the answer has arrived.
		var receipt rpc.CallResult
		if err := h.conn.Ask(rpc.Answer{Text: text}, &receipt); err != nil || receipt.Text == "" {
			return err
		}
		task = receipt.Text
	}
}

// host is the loop's Model and its Tool.
type host struct {
	conn       *protocol.Conn
	assignment rpc.Assignment
}

func (h *host) Complete(_ context.Context, request agent.Request) (agent.Reply, error) {
	var completion rpc.Completion
	err := h.conn.Ask(rpc.Complete{Request: request}, &completion)
	if completion.Overflow != nil {
		err = completion.Overflow
	}
	return completion.Reply, err
}

func (h *host) Spec() agent.ToolSpec { return h.assignment.Tool }

func (h *host) Run(ctx context.Context, call agent.Call) (string, error) {
	result, err := h.RunWithImages(ctx, call)
	return result.Text, err
}

func (h *host) RunWithImages(_ context.Context, call agent.Call) (agent.Result, error) {
	var result rpc.CallResult
	err := h.conn.Ask(rpc.Call{Call: call}, &result)
	return agent.Result(result), err
}
