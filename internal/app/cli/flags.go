package cli

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
)

// settingsTable is made once, since every command asks for it at every start.
var settingsTable = sync.OnceValue(config.Settings)

// settingFlags returns -C and the flags of the settings in the given groups. Whatever has a sandbox also has its
// network, its secrets and --config, and whatever has a model has the policy.
func settingFlags(groups ...config.Group) []cli.Flag {
	flags := []cli.Flag{&cli.StringFlag{
		Name: "C", Category: string(config.GroupSandbox), Usage: "use exactly `DIR` as the workspace",
		DefaultText: "the git repository around the current directory, else that directory",
	}}
	if slices.Contains(groups, config.GroupModel) {
		groups = append(groups, config.GroupPolicy)
	}
	if slices.Contains(groups, config.GroupSandbox) {
		groups = append(groups, config.GroupNetwork, config.GroupSecrets, config.GroupLogging)
	}
	if slices.Contains(groups, config.GroupSandbox) || slices.Contains(groups, config.GroupPolicy) {
		flags = append(flags, &cli.StringFlag{
			Name: "config", Usage: "read the settings from `FILE`", DefaultText: "~/.config/nestbox/config.yaml",
		})
	}
	for _, s := range settingsTable() {
		if s.Flag == "" || !slices.Contains(groups, s.Group) {
			continue
		}
		var aliases []string
		if s.Short != "" {
			aliases = []string{s.Short}
		}
		if s.Flag == "approve" && slices.Contains(groups, config.GroupAsk) {
			s.Default = "low for ask, else " + s.Default
		}
		category := string(s.Group)
		switch s.Shape {
		case config.Switch:
			flags = append(flags, &cli.BoolFlag{Name: s.Flag, Category: category, Usage: s.Usage, DisableDefaultText: true})
		case config.List:
			flags = append(flags, &cli.StringSliceFlag{Name: s.Flag, Category: category, Usage: s.Usage, KeepSpace: true})
		case config.Single:
			flags = append(flags, &cli.StringFlag{
				Name: s.Flag, Aliases: aliases, Category: category, Usage: s.Usage, DefaultText: cmp.Or(s.Default, s.Otherwise),
			})
		}
	}
	return flags
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print the journal's events on stdout, in place of the answer and the progress", DisableDefaultText: true}
}

func noStdinFlag() cli.Flag {
	return &cli.BoolFlag{Name: "no-stdin", Usage: "do not read stdin", DisableDefaultText: true}
}

// agentFlags are the flags of the commands that run an agent.
func agentFlags() []cli.Flag {
	return append(settingFlags(config.GroupModel, config.GroupSandbox, config.GroupLimits, config.GroupBudget), jsonFlag(), noStdinFlag(),
		&cli.StringFlag{
			Name: "trace", Usage: "show each round on stderr; takes no value, or `=full` for the exact requests too",
			Action: func(_ *cli.Context, value string) error {
				if !slices.Contains([]string{"true", "false", "full"}, value) {
					return usageError(fmt.Errorf("--trace=%s: write --trace or --trace=full", value))
				}
				return nil
			},
		})
}
