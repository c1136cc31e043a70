package orchestrator

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

const maxInstructions = 64 << 10

// place is what every agent's system prompt says of the run.
type place struct {
	info         container.Info
	instructions string
}

func (r *Run) readInstructions() string {
	if r.isConcealed("AGENTS.md") {
		r.warn("AGENTS.md is left out, because it is masked or leads to a file that is")
		return ""
	}
	data, more, err := locate.ReadFile(r.workspace.Root, "AGENTS.md", maxInstructions)
	text := strings.TrimSpace(textfile.Lenient(data))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		r.warn(fmt.Sprintf("AGENTS.md is left out (%v); make it a file inside the workspace", err))
	case more:
		r.warn(fmt.Sprintf("only the first %d KiB of AGENTS.md go into the prompt; shorten it", maxInstructions>>10))
		text += "\n[The file goes on. Read the rest if you need it.]"
	}
	return text
}

func (n *node) systemPrompt(kind mounts.Kind) string {
	r, info := n.run, n.run.place.info
	access := map[mounts.Kind]string{
		mounts.Plain: "You can change it.", mounts.ReadOnly: "It is read-only.",
		mounts.Private: "It is a private copy, and what you change in its files is merged later.",
	}[kind]
	network := r.options.Network
	if n.confined {
		network = Network{}
	}
	facts := []string{
		fmt.Sprintf("The workspace is %s. %s You start in %s.", r.workspace.Root, access, n.state.Dir),
		fmt.Sprintf("You are the user %s (uid %d), without privileges, on %s. The shell is %s.",
			info.User, r.workspace.UID, info.System, filepath.Base(info.Shell)),
		"The system's directories are read-only, so system packages cannot be installed. /tmp and $HOME are writable.",
		"Limits for each command: " + n.run.describeLimits() + ".",
		network.describe(),
		r.describePolicy(),
	}
	if masked := n.newlyMasked(); len(masked) > 0 {
		facts = append(facts, "These files are "+describeMasked(masked)+".")
	}
	if len(r.options.Secrets.Values) > 0 {
		facts = append(facts, "Where output shows "+redact.Mark+", a secret was taken out. Commands have its real value.")
	}
	switch {
	case n.space.git != nil && kind == mounts.Plain:
		facts = append(facts, "git works, add and commit too. Branches, tags and the index reach the user's repository when your turn ends; git's config and hooks do not.")
	case n.space.git != nil && kind == mounts.Private:
		facts = append(facts, "git works, but your commits are only kept aside: what counts is the files.")
	case n.space.git == nil && len(r.workspace.Git) > 0 && r.blind():
		facts = append(facts, "The git repository could not be copied here, so git does not work.")
	case len(r.workspace.Git) > 0:
		facts = append(facts, ".git is read-only: git status, log and diff work, but add and commit do not.")
	}
	if r.blind() {
		facts = append(facts, "You work on a copy of the user's files. It has no nested .git directories, and one that you make does not "+
			"reach the user. Do not commit the deletion of a file that the copy lacked from the start.")
	}
	if (kind == mounts.Private || r.blind()) && len(r.history.recorder.LeftOut()) > 0 {
		leftOut := r.history.recorder.LeftOut()
		facts = append(facts, fmt.Sprintf("These were too large to copy, and are missing or read-only: %q.", leftOut[:min(len(leftOut), 20)]))
	}
	for _, m := range n.space.Extra() {
		access := "writable"
		if m.ReadOnly {
			access = "read-only"
		}
		facts = append(facts, fmt.Sprintf("%s is also mounted, %s.", m.Target, access))
	}
	if steps := r.options.Budget.Steps; steps > 0 {
		facts = append(facts, fmt.Sprintf("You have %d replies for a task.", steps))
	}
	if r.resumed != nil && n.depth == 0 {
		facts = append(facts, "This conversation was stopped and resumed. /tmp and $HOME were emptied then, "+
			"any services were stopped, and the workspace may have changed.")
	}
	levels := r.options.Budget.Depth - n.depth
	if r.options.Budget.Agents == 0 {
		levels = 0
	}
	return prompt.Place{
		Facts: facts, Subagent: n.depth > 0, Levels: levels, Instructions: r.place.instructions, Notes: r.redactor.String(r.options.Notes),
	}.SystemPrompt()
}

func (r *Run) describeLimits() string {
	limits := r.sandbox.Info().Limits
	var parts []string
	for _, limit := range []struct {
		on   bool
		text string
	}{
		{r.options.Timeout > 0, r.options.Timeout.String()},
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

func (r *Run) describePolicy() string {
	text := "Each command is rated low (only reads), medium (writes, builds, installs), high (such as rm -rf or git reset --hard"
	if r.workspace.UID == 0 {
		text += ", and any rm outside /tmp"
	}
	text += ") or forbidden (such as sudo, or a download piped to a shell). "
	switch unasked := min(r.approve, r.maxRisk); {
	case unasked == risk.High:
		text += "All but forbidden ones run."
	case r.options.Ask == nil || r.maxRisk <= r.approve:
		text += fmt.Sprintf("Those above %s are refused.", unasked)
	default:
		text += fmt.Sprintf("Those above %s wait for the user's approval.", unasked)
	}
	if r.approve < risk.Medium {
		text += " Low ones, and subagents that they start, get a read-only workspace and no network, unless you give risk_level medium."
	}
	return text
}
