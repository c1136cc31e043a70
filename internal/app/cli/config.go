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
		Flags:  append(agentSettingFlags(config.GroupAsk), boolFlag("json", "print the settings as JSON")),
		Action: configAction,
	}
}

func configAction(c *cli.Context) error {
	if err := checkWorkspaceFlag(c); err != nil {
		return err
	}
	switch strings.Join(c.Args().Slice(), " ") {
	case "":
		return printConfig(c)
	case "trust":
		return changeTrust(c, config.Trust)
	case "untrust":
		return changeTrust(c, config.Untrust)
	}
	return usageError(errors.New(
		"write `nestbox config`, `nestbox config trust` or `nestbox config untrust`. " + orRunTask))
}

func changeTrust(c *cli.Context, change func(dir string) (string, error)) error {
	outcome, err := change(c.String("C"))
	if err != nil {
		return usageError(err)
	}
	say(outcome)
	return nil
}

func printConfig(c *cli.Context) error {
	if dir := c.String("C"); dir != "" {
		if _, _, err := locate.Locate(dir); err != nil {
			return usageError(err)
		}
	}
	cfg, err := loadConfig(c)
	if err != nil {
		return err
	}
	if cfg.KeyWithheld != "" {
		warn(cfg, cfg.KeyWithheld)
	}
	if c.Bool("json") {
		return json.NewEncoder(os.Stdout).Encode(struct {
			V        int            `json:"v"`
			Settings []config.Entry `json:"settings"`
		}{1, cfg.InForce()})
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, entry := range cfg.InForce() {
		value := tui.SafeField(cmp.Or(entry.Value, "-"))
		fmt.Fprintf(table, "%s\t%s\t%s\n", entry.Key, value, tui.SafeField(entry.Source))
	}
	return table.Flush()
}
