package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/internal/base/version"
	"github.com/nestbox/nestbox/orchestrator"
)

// maxTools ends a list whose pages never do.
const maxTools = 10_000

// session implements orchestrator.MCPSession.
type session struct{ *sdk.ClientSession }

// connect offers the server no capability: it can neither ask the model nor the user, and learns no path.
func connect(ctx context.Context, transport sdk.Transport) (orchestrator.MCPSession, error) {
	client := sdk.NewClient(&sdk.Implementation{Name: "nestbox", Version: version.String()},
		&sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	opened, err := client.Connect(ctx, transport, nil)
	if err != nil {
		return nil, plain(err)
	}
	return session{opened}, nil
}

func (s session) Tools(ctx context.Context) (json.RawMessage, error) {
	tools := []*sdk.Tool{}
	if offers := s.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return json.Marshal(tools)
	}
	for tool, err := range s.ClientSession.Tools(ctx, nil) {
		if err != nil {
			return nil, plain(err)
		} else if len(tools) == maxTools {
			return nil, fmt.Errorf("it lists more than %d tools, which is the limit", maxTools)
		}
		tools = append(tools, tool)
	}
	return json.Marshal(tools)
}

func (s session) Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	result, err := s.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return nil, plain(err)
	}
	return json.Marshal(result)
}
