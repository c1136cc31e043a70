package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// loadConfig returns the settings in force, and prints the warnings about them. Call it once. A command needs a
// model if it has --model, and works in the user's workspace if it has -C.
func loadConfig(c *cli.Context) (*config.Config, error) {
	if c.IsSet("config") && c.String("config") == "" {
		return nil, usageError(errors.New("--config is empty; give it a file"))
	}
	in := config.Input{
		Flags: givenFlags(c), File: c.String("config"), Workspace: c.String("C"), Ask: c.Command.Name == "ask",
		NoWorkspace: findFlag(c.Command.Flags, "C") == nil, NeedsModel: findFlag(c.Command.Flags, "model") != nil && !c.IsSet("replay") && !c.Bool("exec") && !c.IsSet("saved"),
	}
	var asking sync.Mutex
	if in.NeedsModel && c.Command.Name != "config" && tui.CanAsk() {
		in.Confirm = func(question string) (bool, error) {
			asking.Lock()
			defer asking.Unlock()
			answer, err := tui.Ask(c.Context, question+" [y/N]")
			if errors.Is(err, io.EOF) {
				return false, nil
			}
			return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
		}
	}
	var cfg *config.Config
	err := untilInterrupted(c, "", func() (err error) {
		cfg, err = config.Load(in)
		return err
	})
	if c.Err() != nil {
		// A question that is open puts the terminal back first.
		asking.Lock()
		defer asking.Unlock()
		return nil, context.Cause(c.Context)
	}
	if cfg.LogLevel != config.LogError {
		for _, warning := range cfg.Warnings {
			say(warning)
		}
	}
	if errors.Is(err, errInterrupted) {
		return nil, err
	} else if err != nil {
		return nil, usageError(err)
	}
	if cfg.Profile != "" && cfg.LogLevel != config.LogError && findFlag(c.Command.Flags, "profile") != nil {
		say(fmt.Sprintf("the profile %s is in force (%s)", cfg.Profile, cfg.ProfileSource))
	}
	return cfg, nil
}

func givenFlags(c *cli.Context) config.Flags {
	given := config.Flags{}
	for _, s := range config.Settings() {
		switch {
		case s.Flag == "" || !c.IsSet(s.Flag):
		case s.Shape == config.Switch:
			given[s.Flag] = []string{strconv.FormatBool(c.Bool(s.Flag))}
		case s.Shape == config.List:
			given[s.Flag] = c.StringSlice(s.Flag)
		default:
			given[s.Flag] = []string{c.String(s.Flag)}
		}
	}
	return given
}

func configCommand() *cli.Command {
	return &cli.Command{
		Name: "config", Usage: "print the effective settings and where each comes from", ArgsUsage: "[trust | untrust]",
		Description: `Secrets are hidden in the output. "config trust" lets the .env file in the
current directory choose the model's server, until the URL or the API key in it
changes. "config untrust" revokes that.

Examples:
  nestbox config
  nestbox config --config ci.yaml --json
  nestbox config trust`,
		Flags: append(settingFlags(config.GroupModel, config.GroupSandbox, config.GroupLimits, config.GroupBudget, config.GroupAsk),
			&cli.BoolFlag{Name: "json", Usage: "print the settings as JSON", DisableDefaultText: true}),
		Action: func(c *cli.Context) error {
			if c.IsSet("C") && c.String("C") == "" {
				return usageError(errors.New("-C is empty; give it a directory"))
			}
			switch strings.Join(c.Args().Slice(), " ") {
			case "":
				return printConfig(c)
			case "trust":
				return changeTrust(c, config.Trust)
			case "untrust":
				return changeTrust(c, config.Untrust)
			}
			return usageError(errors.New("write `nestbox config`, `nestbox config trust` or `nestbox config untrust`. " +
				"For a task, write `nestbox run TASK`"))
		},
	}
}

func changeTrust(c *cli.Context, change func(folder string) (string, error)) error {
	outcome, err := change(c.String("C"))
	if err != nil {
		return usageError(err)
	}
	say(outcome)
	return nil
}

func printConfig(c *cli.Context) error {
	if folder := c.String("C"); folder != "" {
		if _, _, err := locate.Locate(folder); err != nil {
			return usageError(err)
		}
	}
	cfg, err := loadConfig(c)
	if err != nil {
		return err
	}
	if cfg.KeyWithheld != "" && cfg.LogLevel != config.LogError {
		say(cfg.KeyWithheld)
	}
	if c.Bool("json") {
		return json.NewEncoder(os.Stdout).Encode(struct {
			V        int            `json:"v"`
			Settings []config.Entry `json:"settings"`
		}{1, cfg.InForce()})
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	cell := strings.NewReplacer("\n", `\n`, "\t", `\t`)
	for _, entry := range cfg.InForce() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", entry.Key, cell.Replace(tui.Safe(cmp.Or(entry.Value, "-"))), cell.Replace(tui.Safe(entry.Source)))
	}
	return table.Flush()
}
