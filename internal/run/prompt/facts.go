package prompt

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// mostPaths bounds a list of paths in a prompt.
const mostPaths = 20

// Environment is what the system prompts of all agents of a run have in common.
type Environment struct {
	// Root is the workspace's path, and UID its owner.
	Root string
	UID  int
	// IsRepository is set if the workspace has a git directory.
	IsRepository bool
	Sandbox      container.Info
	// Programs are those of CommonPrograms that it has, and Listing describes the workspace's files.
	Programs []string
	Listing  string
	// Timeout, MaxTimeout and Steps are limits, and off unless positive.
	Timeout, MaxTimeout time.Duration
	Steps               int
	// Levels is how many levels of subagents may start below the root.
	Levels int
	// CanApprove is set if there is a person to approve commands.
	CanApprove bool
	// HasSecrets is set if the user has passed in values that are redacted.
	HasSecrets bool
	Resumed    bool
	// ToBranch is set if the work on a task goes on a branch.
	ToBranch   bool
	Skills     []Skill
	MCPServers []rpc.MCPServer
	// Prepared are the commands that have made the project's environment.
	Prepared []string
	// Notes are the user's standing notes.
	Notes string
}

// Agent is what a system prompt says of one agent.
type Agent struct {
	Depth  int
	Dir    string
	Kind   mounts.Kind
	Rights policy.Permissions
	// CanCommit is set if it has a git directory of the run's own.
	CanCommit bool
	// Masked and LeftOut are paths from the workspace's root: secret files, and what its copy lacks.
	Masked, LeftOut []string
	// Mounts are the user's own.
	Mounts   []container.Mount
	Services []Service
	// NoVision is set if its model is known not to read pictures.
	NoVision bool
	// Instructions are the project's, from the root down to Dir.
	Instructions string
}

// facts returns sentences about the directory, the user, the system, the limits and the network.
func (e Environment) facts(a Agent) []string {
	access := map[mounts.Kind]string{
		mounts.Plain:    "You can change it.",
		mounts.ReadOnly: "It is read-only.",
		mounts.Private:  "It is a private copy, and what you change in its files is merged later.",
	}[a.Kind]
	if e.Sandbox.NotOwner {
		e.UID = e.Sandbox.UID
	}
	facts := []string{
		fmt.Sprintf("The workspace is %s. %s You start in %s.", e.Root, access, a.Dir),
		fmt.Sprintf("You are the user %s (uid %d), without privileges, on %s. The shell is %s.",
			e.Sandbox.User, e.UID, e.Sandbox.System, filepath.Base(e.Sandbox.Shell)),
		"The system's directories are read-only, so system packages cannot be installed. /tmp and $HOME are writable.",
		"Limits for each command: " + e.describeLimits() + "." + e.describeLonger(),
		describeNetwork(a.Rights.Network, e.CanApprove && !a.Rights.FinalNetwork && !a.Rights.Confined),
	}
	if len(e.Prepared) > 0 {
		facts = append(facts, "The environment was prepared with `"+strings.Join(e.Prepared, "`, `")+
			"`, so you need not install what these provide.")
	}
	facts = append(facts, describeCredentials(a.Rights.Credentials)...)
	if hasLocalGoProxy(a.Rights.Env) {
		facts = append(facts, "The Go modules that the user has downloaded need no network: go gets them as usual, "+
			"from the directory that GOPROXY names.")
	}
	facts = append(facts, e.describeApprovals(a.Rights))
	if len(a.Masked) > 0 {
		facts = append(facts, "These files are "+DescribeMasked(a.Masked)+".")
	}
	if e.HasSecrets {
		facts = append(facts,
			"Where output shows "+redact.Mark+", a secret was taken out. Commands have its real value.")
	}
	facts = append(facts, e.fileFacts(a)...)
	if e.Steps > 0 {
		facts = append(facts, fmt.Sprintf("You have %d replies for a task.", e.Steps))
	}
	if e.Resumed && a.Depth == 0 {
		facts = append(facts, "This conversation was stopped and resumed. /tmp and $HOME were emptied then, "+
			"any services were stopped, and the workspace may have changed.")
	}
	return facts
}

// fileFacts describe git, what a copy lacks, and the user's mounts.
func (e Environment) fileFacts(a Agent) []string {
	var facts []string
	remote := e.Sandbox.NeedsCopy()
	switch {
	case a.CanCommit && a.Kind == mounts.Plain:
		facts = append(facts, "git works, add and commit too. Branches, tags and the index reach the user's "+
			"repository when your turn ends; git's config and hooks do not.")
	case a.CanCommit && a.Kind == mounts.Private && e.ToBranch:
		facts = append(facts, "git works, add and commit too. nestbox puts the finished work on a new branch, "+
			"with the commits that lead to HEAD and one more for what is uncommitted, so you need not make a branch.")
	case a.CanCommit && a.Kind == mounts.Private:
		facts = append(facts, "git works, but your commits are only kept aside: what counts is the files.")
	case !a.CanCommit && e.IsRepository && remote:
		facts = append(facts, "The git repository could not be copied here, so git does not work.")
	case e.IsRepository:
		facts = append(facts, ".git is read-only: git status, log and diff work, but add and commit do not.")
	}
	if remote {
		facts = append(facts, "You work on a copy of the user's files. It has no nested .git directories, and one "+
			"that you make does not reach the user. Do not commit the deletion of a file that the copy lacked from "+
			"the start.")
	}
	if len(a.LeftOut) > 0 {
		facts = append(facts, fmt.Sprintf("These were too large to copy, and are missing or read-only: %q.",
			a.LeftOut[:min(len(a.LeftOut), mostPaths)]))
	}
	for _, m := range a.Mounts {
		access := "writable"
		if m.ReadOnly {
			access = "read-only"
		}
		facts = append(facts, fmt.Sprintf("%s is also mounted, %s.", m.Target, access))
	}
	return facts
}

// DescribeMasked lists some of the paths. They come from the workspace, so they are quoted.
func DescribeMasked(paths []string) string {
	text := strings.Trim(fmt.Sprintf("%q", paths[:min(len(paths), mostPaths)]), "[]")
	if len(paths) > mostPaths {
		text += fmt.Sprintf(" and %d more", len(paths)-mostPaths)
	}
	return "masked as secrets, so they read as empty and cannot be changed (the user can pass --unmask): " + text
}

func (e Environment) describeLimits() string {
	limits := e.Sandbox.Limits
	var parts []string
	for _, limit := range []struct {
		on   bool
		text string
	}{
		{e.Timeout > 0, e.Timeout.String()},
		{limits.Memory > 0, units.BytesSize(float64(limits.Memory)) + " of memory"},
		{limits.CPUs > 0, fmt.Sprintf("%g CPUs", limits.CPUs)},
		{limits.PIDs > 0, fmt.Sprintf("%d processes", limits.PIDs)},
		{limits.Disk > 0, units.BytesSize(float64(limits.Disk)) + " written"},
	} {
		if limit.on {
			parts = append(parts, limit.text)
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}

func (e Environment) describeLonger() string {
	if e.Timeout <= 0 || e.Timeout == e.MaxTimeout {
		return ""
	}
	return ` For a long build or test run, give the call a larger "timeout".`
}

// describeNetwork is told whether a person is asked about a host that no rule covers.
func describeNetwork(network policy.Network, asks bool) string {
	const (
		how = " through the proxy that HTTP_PROXY and ALL_PROXY name; there is no DNS and no direct connection."
		try = " If you need another, as for a package, just try it: the user is asked, and the command waits."
	)
	var text string
	switch allowed := strings.Join(network.Allow, ", "); {
	case network.Open:
		text = "The public internet can be reached" + how
	case allowed != "" && asks:
		text = "These hosts can be reached (@ marks a package registry's): " + allowed + ". That goes" + how + try
	case allowed != "":
		text = "Only these hosts can be reached (@ marks a package registry's): " + allowed + ". That goes" + how
	case asks:
		text = "No host is allowed yet. If you need one, as for a package, just try it: the user is asked, and the " +
			"command waits. That goes" + how
	default:
		return "There is no network, only this container's own localhost, so no registry can be reached."
	}
	if len(network.Deny) > 0 {
		text += " These are blocked: " + strings.Join(network.Deny, ", ") + "."
	}
	return text
}

// hasLocalGoProxy reports whether go first looks for modules in a directory. The last value of a variable counts.
func hasLocalGoProxy(env []string) (local bool) {
	for _, entry := range env {
		if proxies, ok := strings.CutPrefix(entry, "GOPROXY="); ok {
			local = strings.HasPrefix(proxies, "file://")
		}
	}
	return local
}

func (e Environment) describeApprovals(rights policy.Permissions) string {
	text := "Each command is rated low (only reads), medium (writes, builds, installs), " +
		"high (such as rm -rf of source files, or git reset --hard) " +
		"or forbidden (such as sudo, or a download piped to a shell). "
	switch unasked := min(rights.Approve, rights.MaxRisk); {
	case unasked == risk.High:
		text += "All but forbidden ones run."
	case !e.CanApprove || rights.MaxRisk <= rights.Approve:
		text += fmt.Sprintf("Those above %s are refused.", unasked)
	default:
		text += fmt.Sprintf("Those above %s wait for the user's approval.", unasked)
	}
	if rights.Approve < risk.Medium {
		text += " Low ones, and subagents that they start, get a read-only workspace and no network"
		if e.CanApprove && rights.MaxRisk >= risk.Medium {
			text += ", unless you give risk_level medium"
		}
		text += "."
	}
	return text
}
