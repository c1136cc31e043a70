package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// Policy says which commands run, and which a person must confirm first. docs/reference/policy.md explains the tiers.
type Policy struct {
	// Approve is the highest tier that runs unasked: "none", "low", "medium" (the default) or "high".
	Approve string
	// MaxRisk is the highest tier that runs at all, "high" by default.
	MaxRisk string
	// Forbidden and Allowlist are globs over parsed pipelines. DoubleConfirm names programs that are at least high.
	Forbidden, Allowlist, DoubleConfirm []string
	// Profile is a name for the journal.
	Profile string
	// FullOutput puts each rated command's output in the journal, up to 8 million characters.
	FullOutput bool
}

func (p Policy) tiers() (approve, maxRisk risk.Tier, err error) {
	approve, approveErr := risk.ParseTier(cmp.Or(p.Approve, "medium"))
	maxRisk, maxErr := risk.ParseTier(cmp.Or(p.MaxRisk, "high"))
	return min(approve, risk.High), min(maxRisk, risk.High), errors.Join(approveErr, maxErr)
}

// narrowedTo returns the stricter of each of p's choices and the recorded one.
func (p Policy) narrowedTo(then journal.Policy) Policy {
	approve, maxRisk, err := p.tiers()
	oldApprove, oldMaxRisk, oldErr := Policy{Approve: then.Approve, MaxRisk: then.MaxRisk}.tiers()
	if err == nil || oldErr != nil {
		p.Approve, p.MaxRisk = min(approve, oldApprove).String(), min(maxRisk, oldMaxRisk).String()
	}
	p.Profile, p.FullOutput = cmp.Or(p.Profile, then.Profile), p.FullOutput || then.FullOutput
	p.Forbidden, p.DoubleConfirm = union(p.Forbidden, then.Forbidden), union(p.DoubleConfirm, then.DoubleConfirm)
	p.Allowlist = slices.DeleteFunc(slices.Clone(p.Allowlist), func(glob string) bool { return !slices.Contains(then.Allowlist, glob) })
	return p
}

// rate rates a script that would start in dir. The model's own word on the risk can only raise the tier.
func (r *Run) rate(script, claim, dir string) risk.Rating {
	p := r.options.Policy
	rules := risk.Rules{Forbidden: p.Forbidden, Allowlist: p.Allowlist, DoubleConfirm: p.DoubleConfirm}
	writesUncovered := r.options.Undo.Off && r.root.space.Kind() == mounts.Plain
	rating := rules.Rate(script, risk.Environment{
		UID: r.workspace.UID, Dir: dir, Home: container.Home, Uncovered: writesUncovered,
		NotUndoable: func(path string) bool { return r.precious(path, writesUncovered) },
	})
	if claimed, err := risk.ParseTier(claim); err == nil && claimed > rating.Tier {
		rating = risk.Rating{Tier: claimed, Reasons: []string{"the model rates it " + claimed.String()}}
	}
	return rating
}

// precious reports whether a path in a container is a file of the host's that undo could not bring back.
func (r *Run) precious(path string, noUndo bool) bool {
	source := ""
	if rel, inside := strings.CutPrefix(path, r.workspace.Root+"/"); inside && r.root.space.Kind() == mounts.Plain {
		if noUndo || slices.ContainsFunc(r.history.recorder.LeftOut(), func(out string) bool { return locate.Within(rel, out) }) {
			source = path
		}
	}
	for _, m := range r.root.space.Extra() {
		if !m.ReadOnly && locate.Within(path, m.Target) {
			source = m.Source + path[len(m.Target):]
		}
	}
	info, err := os.Lstat(source)
	return err == nil && !info.IsDir()
}

// decide fills in the tier and the decision. The policy must allow a command and, above Approve, a person must too.
func (n *node) decide(ctx context.Context, c command, start *journal.CommandStart) risk.Tier {
	r := n.run
	start.Decision, start.By = journal.DecisionRun, journal.ByUser
	if c.source == fromUser {
		return risk.High
	}
	rating := r.rate(c.spec.Script, c.risk, n.state.Dir)
	start.Tier, start.Reasons, start.By = rating.Tier.String(), rating.Reasons, journal.ByPolicy
	// Where medium needs approval, a command that was wrongly rated low must not be able to do what medium does.
	start.Confined = n.confined || rating.Tier <= risk.Low && r.approve < risk.Medium
	rated := fmt.Sprintf("it is rated %s (%s)", rating.Tier, strings.Join(rating.Reasons, "; "))
	switch {
	case rating.Unrated:
		start.Why = rating.Reasons[0]
	case rating.Tier == risk.Forbidden:
		start.Why = rated + ", which no --approve allows; only the user's security.allowlist can"
	case rating.Tier > r.maxRisk:
		start.Why = fmt.Sprintf("%s, and the policy lets nothing above %s run (security.max_risk)", rated, r.maxRisk)
	case rating.Tier <= r.approve:
	case c.starter != nil && rating.Tier <= c.starter.tier:
		// The command that starts the service had that tier too, and was confirmed.
		start.By = c.starter.by
	case r.options.Ask == nil:
		start.Why = fmt.Sprintf("%s, which needs a person's approval, and there is no terminal to ask at; --approve %s would let it run", rated, rating.Tier)
	default:
		start.By = journal.ByUser
		if confirmed, err := n.confirm(ctx, c, rating); err != nil {
			start.By, start.Why = journal.ByPolicy, fmt.Sprintf("%s, and the question to the user got no answer (%v)", rated, err)
		} else if !confirmed {
			start.Why = rated + ", and the user declined it"
		}
	}
	if start.Why != "" {
		start.Decision, start.Confined = journal.DecisionRefused, false
	}
	return rating.Tier
}

func (n *node) confirm(ctx context.Context, c command, rating risk.Rating) (bool, error) {
	// The verdict comes last, so that a long command cannot push it off the screen. Nothing of the model's starts a line.
	indent := func(text string) string { return strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n    ") }
	question := fmt.Sprintf("\nIn %s, %s wants to run:\n    %s\n", indent(n.state.Dir), n.name(), indent(c.spec.Script))
	if c.explanation != "" {
		question += "It says: " + indent(c.explanation) + "\n"
	}
	question += fmt.Sprintf("Risk %s: %s\n", rating.Tier, indent(strings.Join(rating.Reasons, "; ")))
	how, accepted := "Enter runs it, n refuses:", []string{"", "y", "yes"}
	if rating.Tier >= risk.High {
		how, accepted = "Type yes to run it:", []string{"yes"}
	}
	answer, err := n.ask(ctx, question+how)
	return slices.Contains(accepted, strings.ToLower(answer)), err
}

// ask puts a question to the person. Meanwhile the clocks of the run and of the commands that wait for this agent stand.
func (n *node) ask(ctx context.Context, question string) (string, error) {
	defer n.run.deadline.Hold()()
	for at := n; at != nil; at = at.above {
		if at.caller != nil {
			defer at.caller.Hold()()
		}
	}
	n.run.flush()
	return n.run.options.Ask(ctx, n.run.redactor.String(question))
}

// blockedNote returns a note if confinement seems to have stopped a command.
func blockedNote(result ending, output string) string {
	if !result.confined || !strings.Contains(strings.ToLower(output), "read-only file system") && !result.reachedOut {
		return ""
	}
	return "this command was rated low, so it and its subagents had a read-only workspace and no network. " +
		`If it needs either, send it again with "risk_level": "medium", and the user will be asked`
}
