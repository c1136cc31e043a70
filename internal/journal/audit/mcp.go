package audit

import "github.com/nestbox/nestbox/internal/journal"

// MCPCall is a command's call of an MCP server's tool.
type MCPCall struct {
	Server    string `json:"server"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	// DurationMS is nil unless the call is known to have ended.
	DurationMS *int64 `json:"duration_ms"`
	Error      string `json:"error,omitempty"`
}

func (r *Record) addMCPCall(e *journal.MCPCall) *MCPCall {
	call := &MCPCall{Server: e.Server, Tool: e.Tool, Arguments: e.Arguments}
	r.MCP = append(r.MCP, call)
	return call
}
