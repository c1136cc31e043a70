package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/mcpserver"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/orchestrator"
	"github.com/nestbox/nestbox/sandbox"
)

func mcpCommand() *cli.Command {
	return &cli.Command{
		Name: "mcp", Usage: "serve the sandbox to another agent over MCP",
		Flags: agentSettingFlags(),
		Description: `An MCP client starts this command and talks to it on stdin and stdout. The
client gets the tool "bash" and, if a model is configured, the tool "agent". The
whole session is one run, so log, diff and undo work on it. nestbox cannot ask
for approval here, so it refuses commands whose risk tier is above --approve.

Examples:
  claude mcp add nestbox -- nestbox mcp
  codex mcp add nestbox -- nestbox mcp --allow-host @npm
  nestbox mcp -C ~/src/app    # if the client does not start it in the project`,
		Action: mcpAction,
	}
}

func mcpAction(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(errors.New("mcp takes no arguments; name the workspace with -C"))
	}
	cfg, options, err := mcpOptions(c)
	if err != nil {
		return err
	}
	root, err := workspaceRoot(c)
	if err != nil {
		return usageError(err)
	}
	if tui.IsTerminal(os.Stdin) {
		say("waiting for an MCP client on stdin; `nestbox mcp --help` shows how to set one up, and Ctrl-D leaves")
	}
	writable := func(m sandbox.Mount) bool { return !m.ReadOnly }
	offer := mcpserver.Offer{
		Workspace: root,
		Agent:     options.Model != nil && cfg.MaxDepth > 0 && cfg.MaxAgents > 0,
		ReadOnly:  options.ReadOnly && !slices.ContainsFunc(options.Mounts, writable),
		Network:   options.Network.Open || len(options.Network.Allow) > 0,
	}
	for _, service := range options.Services {
		offer.Services = append(offer.Services, service.Name)
	}
	for _, server := range options.MCPServers {
		offer.MCPServers = append(offer.MCPServers, server.Name)
	}
	open := func(ctx context.Context, serve func(mcpserver.Call) error) error {
		// Since ctx ends first, a review is not offered at the client's terminal.
		return withSession(ctx, options, warnings(cfg, false), func(s *session) error {
			return s.serveTools(ctx, serve)
		})
	}
	return mcpserver.Serve(c.Context, os.Stdin, os.Stdout, offer, open)
}

func (s *session) serveTools(ctx context.Context, serve func(mcpserver.Call) error) error {
	tools, err := s.Tools(ctx)
	if err != nil {
		return err
	}
	err = serve(func(ctx context.Context, name, arguments string) (agent.Result, error) {
		result, err := tools.CallWithImages(ctx, name, arguments)
		if err != nil && s.Err() != nil {
			err = fmt.Errorf("%w. No further call can work until the user restarts this MCP server", s.Err())
		}
		return result, err
	})
	return cmp.Or(s.Err(), err)
}

// mcpOptions treats a missing model as no error, unless the command line names one.
func mcpOptions(c *cli.Context) (*config.Config, orchestrator.Options, error) {
	cfg, options, err := agentOptions(c, "")
	named := slices.ContainsFunc([]string{"model", "provider", "base-url"}, c.IsSet)
	if cfg != nil && cfg.CheckModel() != nil && !named {
		if cfg.Model != "" {
			say("there is no agent tool: " + cfg.CheckModel().Error())
		}
		err = nil
	}
	// The terminal, if there is one, belongs to the client.
	options.Ask, options.KeepServices = nil, true
	return cfg, options, err
}
