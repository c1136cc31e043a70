package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/acp"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

func acpCommand() *cli.Command {
	return &cli.Command{
		Name: "acp", Usage: "let an editor drive nestbox over the Agent Client Protocol",
		Flags: agentSettingFlags(),
		Description: `An editor such as Zed, a JetBrains IDE or Neovim starts this command and talks
to it on stdin and stdout. Each of its sessions is one run in the directory that
the editor names, so log, diff, undo and resume work on it. Commands run in the
sandbox, and never in the editor's terminal. The editor asks for approvals.

Examples:
  nestbox acp
  nestbox acp --allow-host @npm:read --approve low`,
		Action: acpAction,
	}
}

func acpAction(c *cli.Context) error {
	if c.Args().Present() || c.IsSet("C") {
		return usageError(errors.New("acp takes no arguments and no -C; the editor names the workspace"))
	}
	if tui.IsTerminal(os.Stdin) {
		say("waiting for an editor on stdin; `nestbox acp --help` explains it, and Ctrl-D leaves")
	}
	return acp.Serve(c.Context, os.Stdin, os.Stdout, func(workspace, model string) (acp.Setup, error) {
		return sessionSetup(c, workspace, model)
	})
}

// sessionSetup reads the settings anew for each session, since each has its own workspace.
func sessionSetup(c *cli.Context, workspace, fallbackModel string) (acp.Setup, error) {
	root, err := locate.Resolve(workspace)
	if err != nil {
		return acp.Setup{}, fmt.Errorf("cannot use the editor's directory: %w", err)
	}
	if locate.TooWide(root) {
		return acp.Setup{}, errors.New(root + " holds all of your files; open a project's directory in the editor")
	}
	if err := c.Set("C", workspace); err != nil {
		return acp.Setup{}, err
	}
	cfg, options, err := agentOptions(c, fallbackModel)
	if err != nil {
		return acp.Setup{}, err
	}
	options.Ask, options.AuditLog = nil, cfg.LogPath
	return acp.Setup{Options: options, Warnings: cfg.Warnings}, nil
}
