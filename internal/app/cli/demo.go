package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/model/scripted"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/orchestrator"
)

const demoEnd = `
The model was scripted. The containers, the commands, the figures and the check were real.
Its first answer claimed a report that did not exist, and the check (--until) sent it back to work.
To use a real model, set its provider's key, such as OPENAI_API_KEY or DEEPSEEK_API_KEY, or for any
OpenAI-compatible server:

  export NESTBOX_API_KEY=... NESTBOX_MODEL=...   # and NESTBOX_BASE_URL, unless it is OpenAI's
  nestbox doctor
  nestbox "explain what this project does"
`

func demoCommand() *cli.Command {
	return &cli.Command{
		Name: "demo", Usage: "watch a scripted model drive real containers",
		Description: `A scripted model and its subagents search some logs in a temporary workspace.
The model then claims work that it has not done, and a check catches that.
The demo needs a container engine, but no API key.

Example:
  nestbox demo`,
		// The demo has a workspace of its own, so it leaves out -C.
		Flags:  append(settingFlags(config.GroupSandbox, config.GroupLimits, config.GroupBudget)[1:], jsonEventsFlag()),
		Before: noArguments, Action: demoAction,
	}
}

func demoAction(c *cli.Context) error {
	cfg, options, err := loadOptions(c)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "nestbox-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if options.Workspace, err = locate.Resolve(dir); err != nil {
		return err
	}
	// The demo shows an ordinary run whatever the settings say. Without undo, its redirections would be rated high.
	options.Undo.Off, options.Review = false, false
	options.ReadOnly, options.Check = false, orchestrator.Check{Until: demoCheck}
	if err := writeDemoLogs(dir); err != nil {
		return err
	}
	server, err := scripted.Start(demoScript)
	if err != nil {
		return err
	}
	defer server.Close()
	options.Model, err = orchestrator.NewModel(orchestrator.ModelOptions{BaseURL: server.URL(), Model: "scripted"})
	if err != nil {
		return err
	}

	fmt.Fprintf(os.Stderr, "Demo: a scripted model at %s drives real containers in %s.\nTask: %s\nCheck: %s\n\n",
		server.URL(), dir, demoTask, demoCheck)
	started := false
	err = withSession(c.Context, options, progress(c, cfg), func(s *session) error {
		started = true
		return s.turn(c.Context, demoTask)
	})
	if started {
		err = errors.Join(err, backend.RemoveCache(context.WithoutCancel(c.Context), cfg.Engine, options.Workspace))
	}
	if err == nil {
		fmt.Fprint(os.Stderr, demoEnd)
	}
	return err
}
