package config

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/policy"
)

// Group is a heading of the help text.
type Group string

// The groups.
const (
	GroupModel   Group = "Model"
	GroupSandbox Group = "Sandbox"
	GroupEngine  Group = "Where containers run"
	GroupSetup   Group = "The project's environment"
	GroupLimits  Group = `Limits for each command ("off" removes a limit)`
	GroupBudget  Group = "Budget for the whole run"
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
	// project is set if a workspace's file may ask for the setting, which takes the user's trust. It refuses a value
	// that would read something of the host, and must itself read nothing.
	project func(text string) error
	// userOnly keeps a setting from the workspace's file even when --config names that.
	userOnly bool
	// mapping lets a file write the items NAME=VALUE of a list as lines `NAME: VALUE`.
	mapping bool
	// tree is set if a file writes the value as in a Kubernetes manifest. Its text is JSON.
	tree bool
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
	if name == "" && strings.HasPrefix(s.Key, sectionKubernetes+".") {
		name = strings.Replace(s.Key, ".", "_", 1)
	} else if name == "" {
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

// table is made on first use, so that the guest does not pay for it at its start.
var table = sync.OnceValue(makeTable)

// Settings returns a copy of the table.
func Settings() []Setting { return slices.Clone(table()) }

func makeTable() []Setting {
	return slices.Concat(llmSettings(), gatewaySettings(), []Setting{
		{Flag: "image", Key: "sandbox.image", Group: GroupSandbox,
			Otherwise: "host with a local Linux engine, else toolbox",
			Usage: "run commands in `IMAGE`, which is host (this machine's own programs), " +
				"toolbox (common tools on Debian), devcontainer, the path of a Dockerfile, or any image with a shell",
			field: into(func(c *Config) *string { return &c.Image }, asIs, nil), project: anyValue},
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
		{Flag: "user", Key: "sandbox.user", Group: GroupSandbox, Otherwise: "the workspace's owner",
			Usage: "run commands as `USER`, a name or UID[:GID]; one who is not the owner works on a synced copy",
			field: into(func(c *Config) *string { return &c.User }, parseUser, nil), project: anyValue},
		{Flag: "mount", Key: "sandbox.mounts", Group: GroupSandbox, Shape: List,
			Usage: "also mount a file or directory, as `SRC[:DST][:rw]`; it is read-only without :rw",
			field: permissionList(func(p *permissions) *[]policy.Mount { return &p.Mounts }, parseMount), path: true},
		{Flag: "env", Key: "sandbox.env", Group: GroupSandbox, Shape: List,
			Usage:  "set an environment variable for commands, as `NAME[=VALUE]`; NAME alone passes on your value",
			field:  permissionList(func(p *permissions) *[]string { return &p.Env }, parseEnv),
			redact: redactEnv, project: ownValue},
		{Flag: "read-only", Key: "sandbox.read_only", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "mount the workspace read-only",
			field: permission(func(p *permissions) *bool { return &p.ReadOnly }, parseSwitch)},
		{Flag: "review", Key: "sandbox.review", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "work on a copy, and change the workspace only when you run \"nestbox apply\"",
			field: permission(func(p *permissions) *bool { return &p.Review }, parseSwitch)},
		{Flag: "no-undo", Key: "sandbox.no_undo", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "take no snapshots, so that the run cannot be undone",
			field: permission(func(p *permissions) *bool { return &p.NoUndo }, parseSwitch)},
		{Flag: "snapshot-size", Key: "sandbox.snapshot_size", Group: GroupSandbox, Default: "2g",
			Usage: "snapshot at most `SIZE` of files for undo; the largest ignored directories are left out first",
			field: into(func(c *Config) *int64 { return &c.SnapshotSize }, size(64<<10), nil)},
		{Flag: "plain-copies", Key: "sandbox.plain_copies", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "copy all files for a private workspace, instead of using an overlay",
			field: into(func(c *Config) *bool { return &c.PlainCopies }, parseSwitch, nil)},
		{Flag: "share-go-modules", Key: "sandbox.share_go_modules", Group: GroupSandbox,
			Shape: Switch, Default: "false",
			Usage: "let commands read this machine's Go module cache, private modules included",
			field: into(func(c *Config) *bool { return &c.ShareGoModules }, parseSwitch, turnsOff)},
		{Flag: "share-tools", Key: "sandbox.share_tools", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "let the host image run your tools in ~/.local/bin, ~/go/bin, conda, Homebrew and the like",
			field: into(func(c *Config) *bool { return &c.ShareTools }, parseSwitch, turnsOff)},
		{Flag: "no-user-skills", Key: "sandbox.no_user_skills", Group: GroupSandbox, Shape: Switch, Default: "false",
			Usage: "keep your skills, in ~/.agents/skills and ~/.claude/skills, out of the sandbox",
			field: into(func(c *Config) *bool { return &c.NoUserSkills }, parseSwitch, turnsOn)},

		{Flag: "memory", Key: "sandbox.memory", Group: GroupLimits, Default: "2g",
			Usage: "limit memory to `SIZE`, with no swap",
			field: into(func(c *Config) *int64 { return &c.Memory }, size(32<<20), lower)},
		{Flag: "cpus", Key: "sandbox.cpus", Group: GroupLimits, Otherwise: "all of the engine's",
			Usage: "limit CPU use to `NUMBER` cores",
			field: into(func(c *Config) *float64 { return &c.CPUs }, parseCPUs, fewerCPUs)},
		{Flag: "pids", Key: "sandbox.pids", Group: GroupLimits, Default: "1024",
			Usage: "allow `NUMBER` processes and threads",
			field: into(func(c *Config) *int { return &c.PIDs }, parsePIDs, lower)},
		{Flag: "disk", Key: "sandbox.disk", Group: GroupLimits, Default: "10g",
			Usage: "limit what is written to disk to `SIZE`, as a best effort",
			field: into(func(c *Config) *int64 { return &c.Disk }, size(64<<10), lower)},
		{Flag: "max-output", Key: "sandbox.max_output", Group: GroupLimits, Default: "2g",
			Usage: "stop a model's command when it has printed `SIZE`",
			field: into(func(c *Config) *int64 { return &c.MaxOutput }, size(1<<10), lower)},
		{Flag: "timeout", Key: keyTimeout, Group: GroupLimits, Default: "300s",
			Usage: "stop a command after `TIME`",
			field: into(func(c *Config) *time.Duration { return &c.Timeout }, parseDuration, lower)},
		{Flag: "max-timeout", Key: keyMaxTimeout, Group: GroupLimits, Default: "30m",
			Usage: "let a model ask for a time-out of up to `TIME`; if you set only --timeout, that is the most",
			field: into(func(c *Config) *time.Duration { return &c.MaxTimeout }, parseDuration, lower)},
		{Flag: "agent-wait", Key: "sandbox.agent_wait", Group: GroupLimits, Default: "1h",
			Usage: "do not count up to `TIME` of waiting for subagents against --timeout",
			field: into(func(c *Config) *time.Duration { return &c.AgentWait }, parseDuration, lower)},

		{Flag: "max-depth", Key: "sandbox.max_depth", Group: GroupBudget, Default: "3",
			Usage: "let subagents nest up to `LEVELS` deep",
			field: into(func(c *Config) *int { return &c.MaxDepth }, count(0), lower)},
		{Flag: "max-agents", Key: "sandbox.max_agents", Group: GroupBudget, Default: "256",
			Usage: "start at most `NUMBER` subagents in total",
			field: into(func(c *Config) *int { return &c.MaxAgents }, count(0), lower)},
		{Flag: "max-steps", Key: "sandbox.max_steps", Group: GroupBudget, Default: "250",
			Usage: "allow each agent `NUMBER` model calls",
			field: into(func(c *Config) *int { return &c.MaxSteps }, countOrOff(1), lower)},
		{Flag: "max-tokens", Key: "sandbox.max_run_tokens", Group: GroupBudget, Default: "10m",
			Usage: "stop when all agents together have used `NUMBER` tokens",
			field: into(func(c *Config) *int { return &c.MaxTokens }, countOrOff(1), lower)},
		{Flag: "max-cost", Key: "sandbox.max_cost", Group: GroupBudget, Default: "off",
			Usage: "stop when all agents together have spent `AMOUNT`, in the currency of --price",
			field: into(func(c *Config) *float64 { return &c.MaxCost }, parseMaxCost, lower)},
		{Flag: "deadline", Key: "sandbox.deadline", Group: GroupBudget, Default: "off",
			Usage: "stop the whole run after `TIME`",
			field: into(func(c *Config) *time.Duration { return &c.Deadline }, parseDuration, lower)},
		{Flag: "parallel", Short: "j", Key: "sandbox.parallel", Group: GroupBudget,
			Otherwise: "from the engine's cores and memory",
			Usage:     "let `NUMBER` agents work at once",
			field:     into(func(c *Config) *int { return &c.Parallel }, count(1), fewerAgents)},

		{Flag: "network", Key: "network.mode", Group: GroupNetwork, Default: "none",
			Usage: "with `MODE` none, commands reach only the allowed hosts; with open, every public address",
			field: permission(func(p *permissions) *bool { return &p.Network.Open }, parseNetwork)},
		{Flag: "allow-host", Key: "network.allow", Group: GroupNetwork, Shape: List,
			Usage: "let commands reach `HOST[:PORT]`, which is a name, *.name, an address, a CIDR range " +
				"or a preset such as @npm or @npm:read; 'GET HOST/PATH*' allows only those requests",
			field:   permissionList(func(p *permissions) *[]string { return &p.Network.Allow }, parseHostRule),
			project: anyValue},
		{Flag: "deny-host", Key: "network.deny", Group: GroupNetwork, Shape: List,
			Usage: "block `HOST[:PORT]`, or some requests to it, even if another rule allows them",
			field: permissionList(func(p *permissions) *[]string { return &p.Network.Deny }, parseHostRule)},
		{Flag: "allow-push", Key: "network.allow_push", Group: GroupNetwork, Shape: List,
			Usage: "let git push to `HOST/OWNER/REPO:BRANCH`, where BRANCH may have a *, and to no other branch there",
			field: field{set: addPushRule}},
		{Flag: "publish", Key: "network.publish", Group: GroupNetwork, Shape: List,
			Usage: "forward a port on this machine to a service or to exec, as `[[IP:]HOSTPORT:]PORT`, " +
				"on 127.0.0.1 by default",
			field: permissionList(func(p *permissions) *[]string { return &p.Network.Publish }, parsePublish)},

		{Flag: "mask", Key: "security.mask", Group: GroupSecrets, Shape: List,
			Usage: "treat files that match `GLOB` as secrets too, so that commands see them as empty",
			field: permissionList(func(p *permissions) *[]string { return &p.Mask }, parseGlob)},
		{Flag: "unmask", Key: "security.unmask", Group: GroupSecrets, Shape: List,
			Usage: "let commands read secret files, such as .env, that match `GLOB`",
			field: permissionList(func(p *permissions) *[]string { return &p.Unmask }, parseGlob)},
		{Flag: "secret", Key: "security.secrets", Group: GroupSecrets, Shape: List,
			Usage: "pass the environment variable `NAME` to commands, and redact its value from their output",
			field: onto(func(c *Config) *[]string { return &c.Secrets }, parseSecret), redact: redactEnv},

		servicesSetting(), mcpServersSetting(),

		{Flag: "log-level", Key: "logging.level", Group: GroupLogging, Default: "info",
			Usage: "the `LEVEL` of detail on stderr: error, warn or info",
			field: into(func(c *Config) *LogLevel { return &c.LogLevel }, parseLogLevel, nil)},
	}, engineSettings(), credentialSettings(), setupSettings(), policySettings(), askSettings())
}
