package journal

// MCPCall is a command's call of an MCP server's tool. It is written before the server hears of the call.
type MCPCall struct {
	Header
	// Call is the model's call whose command it is, if any. ID counts the run's MCP calls from 1.
	Call   string `json:"call,omitempty"`
	ID     int    `json:"id"`
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Arguments is JSON, unless it was so long that its middle is left out.
	Arguments string `json:"arguments"`
}

// MCPResult is how the MCPCall with that ID ended.
type MCPResult struct {
	Header
	ID int `json:"id"`
	// Bytes is the size of the result.
	Bytes      int   `json:"bytes"`
	DurationMS int64 `json:"duration_ms"`
	// Error is set if there was no result, or if the result says that the tool has failed.
	Error string `json:"error,omitempty"`
}
