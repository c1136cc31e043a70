package rpc

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// The verbs of an MCP request. The Answer's Text is JSON: a list of MCPServer, the protocol's list of tools, or the
// protocol's result of a call.
const (
	MCPServers = "servers"
	MCPTools   = "tools"
	MCPCall    = "call"
)

const (
	// MaxMCPArguments bounds the arguments of a call.
	MaxMCPArguments = 4 << 20
	// MaxMCPResult bounds what a server sends at once.
	MaxMCPResult = 16 << 20
	maxToolName  = 256
)

// MCP is a request of the `mcp` command, and gets an Answer.
type MCP struct {
	Verb, Server, Tool string
	// Arguments is a JSON object.
	Arguments string
}

// Kind implements protocol.Message.
func (MCP) Kind() protocol.Kind { return protocol.KindMCP }

// MCPServer is what an agent is told of a server before it uses it.
type MCPServer struct{ Name, Description string }

// CheckMCP refuses a malformed request. The host must call it too, since any process can send one.
func CheckMCP(r MCP) error {
	switch {
	case r.Verb == MCPServers, r.Verb == MCPTools:
		return nil
	case r.Verb != MCPCall:
		return errors.New("write list, describe or call")
	case r.Tool == "" || len(r.Tool) > maxToolName:
		return fmt.Errorf("name a tool, in up to %d characters", maxToolName)
	case len(r.Arguments) > MaxMCPArguments:
		return fmt.Errorf("the arguments are over the limit of %d MiB", MaxMCPArguments>>20)
	}
	var object map[string]json.RawMessage
	err := json.Unmarshal([]byte(r.Arguments), &object)
	if _, broken := errors.AsType[*json.SyntaxError](err); broken {
		return fmt.Errorf(`the arguments are not JSON (%w); write an object such as '{"name": "value"}'`, err)
	} else if err != nil || object == nil {
		return errors.New(`the arguments must be one JSON object, such as '{"name": "value"}'`)
	}
	return nil
}
