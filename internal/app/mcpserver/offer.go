package mcpserver

import (
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Offer describes the run to the client: it decides the tools, their descriptions and their hints.
type Offer struct {
	Workspace string
	// ReadOnly is set when commands can change nothing of the user's, and Network when they can reach some host.
	ReadOnly, Network bool
	// Agent adds the tool of that name.
	Agent bool
	// Services and MCPServers name those that the user has listed.
	Services, MCPServers []string
}

func (o Offer) instructions() string {
	access, network := "can change", "no network"
	if o.ReadOnly {
		access = "can only read"
	}
	if o.Network {
		network = "only the network that the user has allowed, through the proxy in HTTP_PROXY"
	}
	text := fmt.Sprintf("Commands run in a sandbox, where they %s the workspace %s and have %s. "+
		"System directories are read-only, and secret files such as .env read as empty.", access, o.Workspace, network)
	if len(o.Services) > 0 {
		text += " The user's services are on localhost, and `svc list` shows their ports: " +
			strings.Join(o.Services, ", ") + "."
	}
	if len(o.MCPServers) > 0 {
		text += " The command `mcp` reaches these MCP servers: " + strings.Join(o.MCPServers, ", ") + "."
	}
	return text
}

func (o Offer) tools() []*sdk.Tool {
	hints := &sdk.ToolAnnotations{ReadOnlyHint: o.ReadOnly && !o.Network, OpenWorldHint: &o.Network}
	// Not every client shows its model the instructions.
	tools := []*sdk.Tool{{
		Name: "bash", Annotations: hints,
		Description: "Run a shell script in a fresh container, and get its stdout and stderr, " +
			"and its exit code if that is not 0. " + o.instructions() +
			" The workspace, /tmp, $HOME, the current directory and exported variables carry over to the next call. " +
			"Processes do not: start a server with `svc start NAME --port N -- COMMAND`. Calls run one at a time. " +
			"`apply_patch` applies a unified diff or a `*** Begin Patch` patch from stdin, " +
			"and `view_image FILE` adds a picture to the result. " +
			"Each call is rated for risk, and one that the user's policy does not allow is refused with the reason.",
		InputSchema: json.RawMessage(`{"type":"object","required":["command"],"properties":{
			"command":{"type":"string","description":"The script. It may have many lines."},
			"timeout":{"type":"number",
				"description":"Optional. Seconds after which the command is stopped, up to the user's limit."},
			"risk_level":{"type":"string","enum":["low","medium","high"],
				"description":"Optional. It can raise the rating that the command gets, never lower it."}}}`),
	}}
	if !o.Agent {
		return tools
	}
	return append(tools, &sdk.Tool{
		Name: "agent", Annotations: hints,
		Description: "Give a task to a subagent, which works on it with bash in the same sandbox, " +
			"and get its answer. " +
			"It starts in the current directory and knows nothing of your conversation. Several can work at once.",
		InputSchema: json.RawMessage(`{"type":"object","required":["task"],"additionalProperties":false,"properties":{
			"task":{"type":"string","description":"All that the subagent needs to know, and what it should report."},
			"read_only":{"type":"boolean","description":"It cannot change the workspace."},
			"private":{"type":"boolean",
				"description":"It works on a copy, and its changes are merged if it succeeds."},
			"until":{"type":"string",
				"description":"A command that must then pass on a copy of its files. It gets three tries."},
			"protect":{"type":"array","items":{"type":"string"},
				"description":"Globs of paths, such as the tests, that are put back if it changes them."},
			"attempts":{"type":"integer",
				"description":"So many work on copies, and the first to pass until is merged."},
			"schema":{"type":"object","description":"A JSON Schema. The answer is then JSON that fits it."}}}`),
	})
}
