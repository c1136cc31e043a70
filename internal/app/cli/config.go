package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

func configCommand() *cli.Command {
	return &cli.Command{
		Name: "config", Usage: "print the effective settings and where each comes from",
		ArgsUsage: "[trust [FILE] | untrust]",
		Description: `Secrets are hidden in the output. "config trust" grants what the project's
nestbox.yaml asks for, and lets the .env file in the current directory choose
the model's server, until either changes. With FILE it trusts that file alone.
"config untrust" revokes all of it.

Examples:
  nestbox config
  nestbox config --config ci.yaml --json
  nestbox config trust
  nestbox config trust nestbox.yaml`,
		Flags: append(agentSettingFlags(config.GroupGateway, config.GroupAsk),
			boolFlag("json", "print the settings as JSON")),
		Action: configAction,
	}
}

func configAction(c *cli.Context) error {
	if err := checkWorkspaceFlag(c); err != nil {
		return err
	}
	switch verb, n := c.Args().First(), c.NArg(); {
	case n == 0:
		return printConfig(c)
	case verb == "trust" && n <= 2:
		return sayTrust(config.Trust(c.String("C"), c.Args().Get(1)))
	case verb == "untrust" && n == 1:
		return sayTrust(config.Untrust(c.String("C")))
	}
	return usageError(errors.New(
		"write `nestbox config`, `nestbox config trust` or `nestbox config untrust`. " + orRunTask))
}

func sayTrust(outcome string, err error) error {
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
