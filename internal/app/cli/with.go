package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/recipe"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/orchestrator"
)

func withCommand() *cli.Command {
	flags := slices.Concat(
		settingFlags(config.GroupSandbox, config.GroupLimits), gatewaySettingFlags(), []cli.Flag{noStdinFlag()})
	for _, flag := range flags {
		if single, ok := flag.(*cli.StringFlag); ok && config.SessionDefault(single.Name) != "" {
			single.DefaultText = config.SessionDefault(single.Name)
		}
	}
	return &cli.Command{
		Name: "with", Usage: "run Claude Code, Codex or opencode in the sandbox",
		ArgsUsage: strings.Join(recipe.Names(), "|") + " [ARGUMENT...]", Flags: flags,
		Description: `nestbox mounts the agent that is installed on this machine, and points it at your
model. The agent never sees the API key and asks for no permission. Undo, masks,
the network policy and the budget apply. Flags go before the agent's name, and
all that follows it is the agent's.

Examples:
  nestbox with claude
  nestbox with --max-cost 5 --allow-host @npm claude -p "upgrade the linter"
  nestbox with --model gpt-5.5 --review codex exec "fix the failing test"`,
		Action: withAction,
	}
}

func withAction(c *cli.Context) error {
	agent, known := recipe.ByName(c.Args().First())
	if !known {
		return usageError(errors.New("`nestbox with` takes one of " + strings.Join(recipe.Names(), ", ") +
			" and its arguments; for another program, write `nestbox exec --model-gateway -- COMMAND`"))
	}
	cfg, options, err := loadOptionsFrom(c, sessionInput(c))
	if err != nil {
		return err
	}
	if options.Model, err = newModel(cfg); err != nil {
		return err
	}
	if err := addAgents(&options, cfg, []recipe.Mention{{Recipe: agent, Certain: true}}); err != nil {
		return err
	}
	command := orchestrator.Command{Argv: c.Args().Slice(), ModelGateway: true, FailIfSpent: true}
	out := commandOutput(cfg)
	if out.show != nil && tui.IsTerminal(os.Stdin) && tui.IsTerminal(os.Stdout) && !c.Bool("no-stdin") {
		// The agent draws the whole screen.
		out.show = heldBack(out.show)
	}
	return execute(c, options, out, command)
}

// heldBack keeps the events during a command from show until that has ended.
func heldBack(show func(journal.Event)) func(journal.Event) {
	var held []journal.Event
	var running int
	return func(event journal.Event) {
		held = append(held, event)
		switch event := event.(type) {
		case *journal.CommandStart:
			if event.Service == "" && event.Phase == "" {
				running++
			}
		case *journal.CommandEnd:
			if event.Service == "" && running > 0 {
				running--
			}
		case *journal.RunEnd:
			running = 0
		}
		if running == 0 {
			for _, event := range held {
				show(event)
			}
			held = nil
		}
	}
}

// sessionInput is configInput for a run whose commands are whole sessions of another agent.
func sessionInput(c *cli.Context) config.Input {
	in := configInput(c)
	in.Session, in.NeedsModel = true, true
	return in
}

// addAgents gives the commands that have the model gateway a launcher for each of the agents.
func addAgents(options *orchestrator.Options, cfg *config.Config, agents []recipe.Mention) error {
	root, _, err := locate.Locate(options.Workspace)
	if err != nil {
		// The run will say why, unless it is a map whose tasks have directories of their own.
		root = ""
	}
	served := model.Config{
		Provider: cfg.Provider, BaseURL: cfg.BaseURL, API: cfg.API, Model: cfg.Model,
		Window: cfg.ContextWindow, MaxTokens: cfg.ReplyTokens,
	}
	for _, agent := range agents {
		program, installed := agent.Program(served, root)
		err := agent.CheckProvider(served)
		if err == nil && !installed && !mayBringAgent(cfg) {
			err = notInstalled(agent.Recipe)
		}
		if err == nil {
			options.Gateway.Programs = append(options.Gateway.Programs, program)
		} else if agent.Certain {
			return usageError(err)
		}
	}
	return nil
}

// mayBringAgent reports whether the image is the user's own, or one that they have added to.
func mayBringAgent(cfg *config.Config) bool {
	return !slices.Contains([]string{"", image.Host, image.Toolbox}, cfg.Image) || cfg.Dockerfile != nil ||
		len(cfg.Setup.Commands)+len(cfg.Setup.Install) > 0
}

func notInstalled(agent recipe.Recipe) error {
	if runtime.GOOS != "linux" {
		return fmt.Errorf("the %s of this machine cannot run in a Linux container; "+
			"give an --image in which `npm install -g %s` has run", agent.Name, agent.Package)
	}
	return fmt.Errorf("%s is not on the PATH, nor where its installers put it; "+
		"run `npm install -g %s`, or give an --image that has it", agent.Name, agent.Package)
}
