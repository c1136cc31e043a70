package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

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
	for _, entry := range cfg.InForce() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", entry.Key, tui.SafeField(cmp.Or(entry.Value, "-")), tui.SafeField(entry.Source))
	}
	return table.Flush()
}
