package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/internal/base/version"
	"github.com/nestbox/nestbox/internal/run/mcp"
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
		return nil, plain(ctx, err)
	}
	return session{opened}, nil
}

func (s session) Tools(ctx context.Context) (json.RawMessage, error) {
	ctx, abort := abortable(ctx)
	defer abort(nil)
	tools := []*sdk.Tool{}
	if offers := s.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return json.Marshal(tools)
	}
	for tool, err := range s.ClientSession.Tools(ctx, nil) {
		if err != nil {
			return nil, plain(ctx, err)
		} else if len(tools) == maxTools {
			return nil, fmt.Errorf("it lists more than %d tools, which is the limit", maxTools)
		}
		tools = append(tools, tool)
	}
	return json.Marshal(tools)
}

func (s session) Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	ctx, abort := abortable(ctx)
	defer abort(nil)
	result, err := s.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return nil, plain(ctx, err)
	}
	return json.Marshal(result)
}

// plain returns the cause of a failure. The library's words around it may name the URL, which may hold a token.
func plain(ctx context.Context, err error) error {
	failure, onItsWay := errors.AsType[*url.Error](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case onItsWay:
		return failure.Err
	case errors.Is(err, sdk.ErrSessionMissing):
		return mcp.ErrExpired
	case strings.Contains(err.Error(), "maximum line length"):
		// The library does not export that error.
		return mcp.ErrTooLarge
	}
	return err
}
