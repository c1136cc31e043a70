package guestcmd

import (
	"errors"
	"net"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

func TestLoopAsksTheHostForEverything(t *testing.T) {
	hostEnd, guestEnd := net.Pipe()
	defer hostEnd.Close()
	ended := make(chan error, 1)
	go func() {
		defer guestEnd.Close()
		ended <- Loop(t.Context(), guestEnd)
	}()

	reply := func(message agent.Message) rpc.Completion {
		message.Role = agent.RoleAssistant
		return rpc.Completion{Reply: agent.Reply{Message: message}}
	}
	var first, second rpc.Complete
	var call rpc.Call
	var answer rpc.Answer
	host := protocol.NewConn(hostEnd)
	err := errors.Join(
		host.Receive(&rpc.Join{}),
		host.Ask(rpc.Assignment{System: "be brief", Task: "count", Tool: agent.ToolSpec{Name: "bash"}}, &first),
		host.Ask(reply(agent.Message{Calls: []agent.Call{{ID: "1", Name: "bash", Arguments: "{}"}}}), &call),
		host.Ask(rpc.CallResult{Text: "3"}, &second),
		host.Ask(reply(agent.Message{Text: "three"}), &answer),
		host.Send(rpc.CallResult{}),
	)
	if err := errors.Join(err, <-ended); err != nil {
		t.Fatal(err)
	}
	history := second.Request.Messages
	if len(history) != 4 || history[0].Text != "be brief" || history[1].Text != "count" || history[3].Text != "3" {
		t.Errorf("the second request holds %+v", history)
	}
	if call.Call.ID != "1" || answer.Text != "three" {
		t.Errorf("got the call %+v and the answer %+v", call, answer)
	}
}
