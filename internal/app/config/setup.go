package config

import (
	"errors"
	"strings"
)

const keySetup, keyInstall, keyStart, keySetupAllow = "setup.commands", "setup.install", "setup.start", "setup.allow"

// Setup is what a project needs before its first command.
type Setup struct {
	// Commands, Install and Start are shell scripts.
	Commands, Install, Start []string
	// Allow holds the rules for what Commands and Install may reach.
	Allow   []string
	Rebuild bool
}

func setupSettings() []Setting {
	return []Setting{
		{Flag: "setup", Key: keySetup, Group: GroupSetup, Shape: List,
			Usage: "run `COMMAND` once as root, to install system packages; what it leaves becomes a cached image",
			field: onto(func(c *Config) *[]string { return &c.Setup.Commands }, parseScript), project: anyValue},
		{Flag: "install", Key: keyInstall, Group: GroupSetup, Shape: List,
			Usage: "then run `COMMAND`, such as \"npm ci\", in the workspace, and again when a lock file changes",
			field: onto(func(c *Config) *[]string { return &c.Setup.Install }, parseScript), project: anyValue},
		{Flag: "on-start", Key: keyStart, Group: GroupSetup, Shape: List,
			Usage: "then run `COMMAND` in the workspace at the start of every run, with the run's own network",
			field: onto(func(c *Config) *[]string { return &c.Setup.Start }, parseScript), project: anyValue},
		{Flag: "setup-allow-host", Key: keySetupAllow, Group: GroupSetup, Shape: List,
			Usage: "let only --setup and --install reach `HOST[:PORT]`, written as for --allow-host",
			field: onto(func(c *Config) *[]string { return &c.Setup.Allow }, parseHostRule), project: anyValue},
		{Key: "setup.test_command", Group: GroupSetup,
			field: into(func(c *Config) *string { return &c.TestCommand }, asIs, nil), project: anyValue},
		{Flag: "rebuild", Key: "setup.rebuild", Group: GroupSetup, Shape: Switch, Default: "false",
			Usage: "build a Dockerfile, and run --setup and --install, even if their results are cached",
			field: into(func(c *Config) *bool { return &c.Setup.Rebuild }, parseSwitch, nil)},
	}
}

func parseScript(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("write a shell command")
	}
	return text, nil
}
