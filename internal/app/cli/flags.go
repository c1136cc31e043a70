package cli

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
)

// settingsTable is built once, since every command asks for it at every start.
var settingsTable = sync.OnceValue(config.Settings)

// settingFlags returns -C, then the flags of the settings in the given groups. The sandbox's group brings those of
// the engine, the network, secrets and logging with it, and the model's brings that of the policy.
func settingFlags(groups ...config.Group) []cli.Flag {
	flags := []cli.Flag{&cli.StringFlag{
		Name: "C", Category: string(config.GroupSandbox), Usage: "use exactly `DIR` as the workspace",
		DefaultText: "the current git repository, else the current directory",
	}}
	if slices.Contains(groups, config.GroupModel) {
		groups = append(groups, config.GroupPolicy)
	}
	if slices.Contains(groups, config.GroupSandbox) {
		groups = append(groups, config.GroupEngine, config.GroupSetup, config.GroupNetwork, config.GroupSecrets,
			config.GroupLogging)
		flags = append(flags, &cli.BoolFlag{
			Name: "trust", Category: string(config.GroupSandbox),
			Usage: "for this run, grant what the project's nestbox.yaml, devcontainer.json or Dockerfile asks for",
		})
	}
	if slices.Contains(groups, config.GroupSandbox) || slices.Contains(groups, config.GroupPolicy) {
		flags = append(flags, configFlag())
	}
	for _, s := range settingsTable() {
		if s.Flag == "" || !slices.Contains(groups, s.Group) {
			continue
		}
		if slices.Contains(groups, config.GroupAsk) {
			s.Default = defaultWithAsk(s)
		}
		flags = append(flags, settingFlag(s))
	}
	return flags
}

func configFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "config", Usage: "read the settings from `FILE`", DefaultText: "~/.config/nestbox/config.yaml",
	}
}

// engineFlag is for a command that needs the engine, and none of the sandbox's other settings.
func engineFlag() cli.Flag { return findFlag(settingFlags(config.GroupEngine), "engine") }

// defaultWithAsk describes a setting's default, for the help of a command to which those of ask matter.
func defaultWithAsk(s config.Setting) string {
	switch s.Flag {
	case "approve":
		return "low for ask, else " + s.Default
	case "timeout":
		i := slices.IndexFunc(settingsTable(), func(s config.Setting) bool { return s.Key == "sandbox.ask_timeout" })
		return settingsTable()[i].Default + " for ask, else " + s.Default
	}
	return s.Default
}

func settingFlag(s config.Setting) cli.Flag {
	group := string(s.Group)
	switch s.Shape {
	case config.Switch:
		return &cli.BoolFlag{Name: s.Flag, Category: group, Usage: s.Usage}
	case config.List:
		return &cli.StringSliceFlag{Name: s.Flag, Category: group, Usage: s.Usage, KeepSpace: true}
	}
	flag := &cli.StringFlag{Name: s.Flag, Category: group, Usage: s.Usage, DefaultText: cmp.Or(s.Default, s.Otherwise)}
	if s.Short != "" {
		flag.Aliases = []string{s.Short}
	}
	return flag
}

// agentSettingFlags are the flags of all settings that bear on an agent, and those of any further groups.
func agentSettingFlags(further ...config.Group) []cli.Flag {
	groups := []config.Group{config.GroupModel, config.GroupSandbox, config.GroupLimits, config.GroupBudget}
	return settingFlags(append(groups, further...)...)
}

// agentFlags are the flags of the commands that run an agent and show its progress.
func agentFlags() []cli.Flag {
	return append(agentSettingFlags(), jsonEventsFlag(), noStdinFlag(), traceFlag())
}

func boolFlag(name, usage string) cli.Flag { return &cli.BoolFlag{Name: name, Usage: usage} }

func jsonEventsFlag() cli.Flag {
	return boolFlag("json", "print the run's events as JSON Lines, instead of the answer and the progress")
}

func noStdinFlag() cli.Flag { return boolFlag("no-stdin", "do not read stdin") }

// traceFlag has an optional value, which urfave/cli cannot express: splitArgs turns a bare --trace into --trace=true.
func traceFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "trace", Usage: "show each model call and command on stderr; --trace=full adds the exact requests",
		Action: func(_ *cli.Context, value string) error {
			if !slices.Contains([]string{"true", "false", "full"}, value) {
				return usageError(fmt.Errorf("--trace=%s: write --trace or --trace=full", value))
			}
			return nil
		},
	}
}

// rootFlags are the flags of nestbox without a command.
func rootFlags(app *cli.App) []cli.Flag { return append(slices.Clone(app.Flags), cli.VersionFlag) }

func findFlag(flags []cli.Flag, name string) cli.Flag {
	for _, flag := range flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

// dashed returns a flag's name as it is typed.
func dashed(name string) string { return "--"[:min(len(name), 2)] + name }
