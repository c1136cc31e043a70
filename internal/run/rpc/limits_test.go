package rpc_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// What docs/reference/limits.md allows must pass the pipe, however JSON escapes it.
func TestLargestInputsFitTheirFrames(t *testing.T) {
	const reply, patch, history, systemPrompt = 4 << 20, 8 << 20, 8 << 20, 128 << 10
	worst := func(size int) string { return strings.Repeat("\x01", size) }
	for _, m := range []protocol.Message{
		rpc.Spawn{Task: worst(prompt.MaxTask), Env: []protocol.Raw{protocol.Raw(worst(2 << 20))}},
		rpc.Assignment{Task: worst(prompt.MaxTask), System: worst(systemPrompt)},
		rpc.Completion{Reply: agent.Reply{Message: agent.Message{Text: worst(reply)}}},
		rpc.Call{Call: agent.Call{Arguments: worst(reply)}},
		rpc.Answer{Text: worst(reply), Patch: make([]byte, patch)},
		rpc.MCP{Arguments: worst(rpc.MaxMCPArguments)},
		// JSON that is in JSON at most doubles.
		rpc.Answer{Text: strings.Repeat(`"`, rpc.MaxMCPResult)},
		rpc.Complete{Request: agent.Request{Messages: []agent.Message{
			{Text: worst(systemPrompt + prompt.MaxTask + history)},
		}}},
	} {
		if err := protocol.NewConn(&bytes.Buffer{}).Send(m); err != nil {
			t.Errorf("%T: %v", m, err)
		}
	}
}
