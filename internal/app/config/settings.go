package config

import (
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/policy"
)

// Group is a heading of the help text.
type Group string

// The groups.
const (
	GroupModel   Group = "Model"
	GroupSandbox Group = "Sandbox"
	GroupLimits  Group = "Limits for each command (off lifts one)"
	GroupBudget  Group = "Budget of the run"
	GroupNetwork Group = "Network"
	GroupSecrets Group = "Secrets"
	GroupLogging Group = "Logging"
	GroupPolicy  Group = "Policy"
	GroupAsk     Group = "Ask"
)

// Shape says how a setting is written.
type Shape int

// The shapes.
const (
	Single Shape = iota
	Switch
	// List settings gather the values of every source.
	List
)

// Setting is one row of the table that flags, environment variables, file keys and the help text all come from.
type Setting struct {
	// Flag is empty for a setting that must not show in a list of processes.
	Flag, Short string
	// Key is the setting's path in the configuration file.
	Key   string
	Group Group
	Shape Shape
	// Default is a value. Where it depends on the machine, Otherwise describes it.
	Default, Otherwise string
	// Usage names the value in backquotes.
	Usage string
	field field
	// path is set if a value starts with a path, which in a file is relative to that file.
	path bool
	// toFileValue converts the value of a flag, an environment variable or Default, where the file's key has
	// another scale.
	toFileValue func(text string) (string, error)
	// redact returns a value without what may be secret. It is given invalid values too.
	redact func(text string) string
}

// Variable returns the name of the environment variable that sets s, or "" for a list.
func (s Setting) Variable() string {
	if s.Shape == List {
		return ""
	}
	name := s.Flag
	if name == "" {
		_, name, _ = strings.Cut(s.Key, ".")
	}
	return "NESTBOX_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func (s Setting) shown(text string) string {
	if s.redact == nil {
		return text
	}
	return s.redact(text)
}

// Settings returns the table. It is a function so that the guest does not pay for it at its start.
func Settings() []Setting {
	return slices.Concat(llmSettings(), []Setting{
		{Flag: "image", Key: "sandbox.image", Group: GroupSandbox,
			Otherwise: "host with a local Linux engine, else toolbox",
			Usage:     "host, toolbox, or any `IMAGE` with a shell",
			field:     into(func(c *Config) *string { return &c.Image }, asIs, nil)},
		{Flag: "toolbox-base", Key: "sandbox.toolbox_base", Group: GroupSandbox, Otherwise: "debian:stable-slim",
			Usage: "the Debian or Ubuntu `IMAGE` that toolbox is built from",
			field: into(func(c *Config) *string { return &c.ToolboxBase }, asIs, nil)},
		{Flag: "guest", Key: "sandbox.guest", Group: GroupSandbox,
			Otherwise: "this program, or nestbox-linux-ARCH beside it",
			Usage:     "`PATH` of the Linux build of nestbox that runs in containers",
			field:     into(func(c *Config) *string { return &c.Guest }, asPath, nil), path: true},
		{Flag: "runtime", Key: "sandbox.runtime", Group: GroupSandbox, Otherwise: "the engine's",
			Usage: "the container runtime's `NAME`",
			field: into(func(c *Config) *string { return &c.Runtime }, asIs, nil)},
		{Flag: "mount", Key: "sandbox.mounts", Group: GroupSandbox, Shape: List,
			Usage: "also mount `SRC[:DST][:rw]`, read-only without :rw",
			field: permissionList(func(p *permissions) *[]policy.Mount { return &p.Mounts }, parseMount), path: true},
		{Flag: "env", Key: "sandbox.env", Group: GroupSandbox, Shape: List,
			Usage:  "give commands the variable `NAME[=VALUE]`",
			field:  permissionList(func(p *permissions) *[]string { return &p.Env }, parseEnv),
			redact: redactEnv},
		{Flag: "read-only", Key: "sandbox.read_only", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "mount the workspace read-only",
			field: permission(func(p *permissions) *bool { return &p.ReadOnly }, parseSwitch)},
		{Flag: "review", Key: "sandbox.review", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "work on a private copy, which reaches the workspace only through nestbox apply",
			field: permission(func(p *permissions) *bool { return &p.Review }, parseSwitch)},
		{Flag: "no-undo", Key: "sandbox.no_undo", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "take no snapshots, so that the run cannot be undone",
			field: permission(func(p *permissions) *bool { return &p.NoUndo }, parseSwitch)},
		{Flag: "snapshot-size", Key: "sandbox.snapshot_size", Group: GroupSandbox, Default: "2g",
			Usage: "`SIZE` of the files that undo covers; the largest ignored directories are left out first",
			field: into(func(c *Config) *int64 { return &c.SnapshotSize }, size(64<<10), nil)},
		{Flag: "plain-copies", Key: "sandbox.plain_copies", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "make private workspaces as full copies, not as overlays",
			field: into(func(c *Config) *bool { return &c.PlainCopies }, parseSwitch, nil)},
		{Flag: "share-go-modules", Key: "sandbox.share_go_modules", Group: GroupSandbox,
			Shape: Switch, Default: "false",
			Usage: "let go use the modules that this machine has downloaded, private ones too",
			field: into(func(c *Config) *bool { return &c.ShareGoModules }, parseSwitch, turnsOff)},

		{Flag: "memory", Key: "sandbox.memory", Group: GroupLimits, Default: "2g",
			Usage: "`SIZE` of memory, with no swap",
			field: into(func(c *Config) *int64 { return &c.Memory }, size(32<<20), lower)},
		{Flag: "cpus", Key: "sandbox.cpus", Group: GroupLimits, Otherwise: "the engine's count",
			Usage: "`NUMBER` of CPUs",
			field: into(func(c *Config) *float64 { return &c.CPUs }, parseCPUs, fewerCPUs)},
		{Flag: "pids", Key: "sandbox.pids", Group: GroupLimits, Default: "1024",
			Usage: "`NUMBER` of processes and threads",
			field: into(func(c *Config) *int { return &c.PIDs }, parsePIDs, lower)},
		{Flag: "disk", Key: "sandbox.disk", Group: GroupLimits, Default: "10g",
			Usage: "`SIZE` written to disk, best effort",
			field: into(func(c *Config) *int64 { return &c.Disk }, size(64<<10), lower)},
		{Flag: "max-output", Key: "sandbox.max_output", Group: GroupLimits, Default: "2g",
			Usage: "`SIZE` that a model's command may print before it is stopped",
			field: into(func(c *Config) *int64 { return &c.MaxOutput }, size(1<<10), lower)},
		{Flag: "timeout", Key: "sandbox.timeout", Group: GroupLimits, Default: "300s", Usage: "`TIME` to run",
			field: into(func(c *Config) *time.Duration { return &c.Timeout }, parseDuration, lower)},
		{Flag: "agent-wait", Key: "sandbox.agent_wait", Group: GroupLimits, Default: "1h",
			Usage: "`TIME` of waiting for subagents that does not count against --timeout",
			field: into(func(c *Config) *time.Duration { return &c.AgentWait }, parseDuration, lower)},

		{Flag: "max-depth", Key: "sandbox.max_depth", Group: GroupBudget, Default: "3",
			Usage: "`LEVELS` of subagents below the root",
			field: into(func(c *Config) *int { return &c.MaxDepth }, count(0), lower)},
		{Flag: "max-agents", Key: "sandbox.max_agents", Group: GroupBudget, Default: "256",
			Usage: "`NUMBER` of subagents in all",
			field: into(func(c *Config) *int { return &c.MaxAgents }, count(0), lower)},
		{Flag: "max-steps", Key: "sandbox.max_steps", Group: GroupBudget, Default: "100",
			Usage: "`NUMBER` of model calls of one agent",
			field: into(func(c *Config) *int { return &c.MaxSteps }, countOrOff(1), lower)},
		{Flag: "max-tokens", Key: "sandbox.max_run_tokens", Group: GroupBudget, Default: "10m",
			Usage: "`NUMBER` of tokens of all agents",
			field: into(func(c *Config) *int { return &c.MaxTokens }, countOrOff(1), lower)},
		{Flag: "max-cost", Key: "sandbox.max_cost", Group: GroupBudget, Default: "off",
			Usage: "`AMOUNT` of money that all agents may spend",
			field: into(func(c *Config) *float64 { return &c.MaxCost }, parseMaxCost, lower)},
		{Flag: "deadline", Key: "sandbox.deadline", Group: GroupBudget, Default: "off",
			Usage: "`TIME` for the whole run",
			field: into(func(c *Config) *time.Duration { return &c.Deadline }, parseDuration, lower)},
		{Flag: "parallel", Short: "j", Key: "sandbox.parallel", Group: GroupBudget,
			Otherwise: "from the engine's cores and memory",
			Usage:     "`NUMBER` of agents at work at once",
			field:     into(func(c *Config) *int { return &c.Parallel }, count(1), fewerAgents)},

		{Flag: "network", Key: "network.mode", Group: GroupNetwork, Default: "none",
			Usage: "`MODE`: none reaches only the allowed hosts, open every public address",
			field: permission(func(p *permissions) *bool { return &p.Network.Open }, parseNetwork)},
		{Flag: "allow-host", Key: "network.allow", Group: GroupNetwork, Shape: List,
			Usage: "let commands reach `HOST[:PORT]`: a name, *.name, an address, a CIDR, or a preset such as @npm",
			field: permissionList(func(p *permissions) *[]string { return &p.Network.Allow }, parseHostRule)},
		{Flag: "deny-host", Key: "network.deny", Group: GroupNetwork, Shape: List,
			Usage: "refuse `HOST[:PORT]`, whatever allows it",
			field: permissionList(func(p *permissions) *[]string { return &p.Network.Deny }, parseHostRule)},
		{Flag: "publish", Key: "network.publish", Group: GroupNetwork, Shape: List,
			Usage: "let this machine reach a port of a service or of exec: `[[IP:]HOSTPORT:]PORT`, " +
				"on 127.0.0.1 by default",
			field: permissionList(func(p *permissions) *[]string { return &p.Network.Publish }, parsePublish)},

		{Flag: "mask", Key: "security.mask", Group: GroupSecrets, Shape: List,
			Usage: "files that match `GLOB` read as empty too",
			field: permissionList(func(p *permissions) *[]string { return &p.Mask }, parseGlob)},
		{Flag: "unmask", Key: "security.unmask", Group: GroupSecrets, Shape: List,
			Usage: "do not mask files that match `GLOB`",
			field: permissionList(func(p *permissions) *[]string { return &p.Unmask }, parseGlob)},
		{Flag: "secret", Key: "security.secrets", Group: GroupSecrets, Shape: List,
			Usage: "give commands the variable `NAME`, and redact its value from what they print",
			field: onto(func(c *Config) *[]string { return &c.Secrets }, parseSecret), redact: redactEnv},

		{Flag: "log-level", Key: "logging.level", Group: GroupLogging, Default: "info",
			Usage: "`LEVEL` of what is shown on stderr: error, warn or info",
			field: into(func(c *Config) *LogLevel { return &c.LogLevel }, parseLogLevel, nil)},
	}, policySettings(), askSettings())
}
