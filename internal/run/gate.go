package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/approval"
	"github.com/nestbox/nestbox/internal/run/undo"
)

// Gate decides whether a command runs. The agent's permissions must allow it and, above their Approve tier, a person
// must too.
type Gate struct {
	// Desk is nil where there is nobody to ask.
	Desk *approval.Desk
	// Deadline is the run's, or nil.
	Deadline *clock.Timer
	Redactor *redact.Redactor
}

// decision is the Gate's verdict on a command.
type decision struct {
	// rating is nil for a command that the user typed.
	rating *risk.Rating
	// by is journal.ByPolicy or journal.ByUser.
	by string
	// always is set if the user has allowed commands of its kind.
	always bool
	// refusal is empty for a command that may run, with these rights.
	refusal note
	rights  policy.Permissions
}

func (d decision) refused() bool { return d.refusal != note{} }

// NeedsApproval reports whether a person will be asked about a command with this rating.
func (g Gate) NeedsApproval(a *Agent, rating risk.Rating) bool {
	return g.Desk != nil && rating.Tier > a.Rights.Approve && rating.Tier <= a.Rights.MaxRisk
}

func (g Gate) decide(ctx context.Context, a *Agent, c Command, coverage undo.Coverage) decision {
	if treatment := c.Origin.treatment(); treatment.trusted || treatment.unrated {
		return decision{by: journal.ByUser, rights: a.Rights}
	}
	rating := g.rate(a, c, coverage)
	d := decision{rating: &rating, by: journal.ByPolicy, rights: rightsAt(rating.Tier, a.Rights)}
	rated := fmt.Sprintf("it is rated %s (%s)", rating.Tier, strings.Join(rating.Reasons, "; "))
	switch declined := c.declinedInRecording(); {
	case declined != "":
		d.by, d.refusal = journal.ByUser, plainNote(declined)
	case rating.Unrated:
		d.refusal = plainNote(rating.Reasons[0])
	case rating.Tier == risk.Forbidden:
		d.refusal = remedyNote(rated, ", which no --approve allows; only the user's security.allowlist can",
			", and such a command never runs")
	case rating.Tier > a.Rights.MaxRisk:
		capped := fmt.Sprintf("%s, and the policy lets nothing above %s run", rated, a.Rights.MaxRisk)
		d.refusal = remedyNote(capped, " (security.max_risk)", "")
	case rating.Tier <= a.Rights.Approve:
	case c.starter != nil && c.starter.rating != nil && rating.Tier <= c.starter.rating.Tier:
		// The command that starts the service had that tier too, and was approved.
		d.by = c.starter.by
	case g.Desk == nil:
		d.refusal = remedyNote(rated+", which needs a person's approval, and there is no terminal to ask at",
			fmt.Sprintf("; --approve %s would let it run", rating.Tier), "")
	default:
		verdict, err := g.approve(ctx, a, approval.Request{
			Call: c.Call, Command: c.Spec.Script, Dir: a.Shell.Dir, Explanation: c.Explanation,
			Rating: rating, Kinds: rating.Kinds(a.Rights.Approve),
		})
		if err != nil {
			d.refusal = plainNote(fmt.Sprintf("%s, and the question to the user got no answer (%v)", rated, err))
			break
		}
		d.by, d.always = journal.ByUser, verdict.Always
		if !verdict.Allow {
			d.refusal = plainNote(rated + ", and the user declined it" + saying(verdict))
		}
	}
	return d
}

// declinedInRecording returns, in a replay, why the user did not let a call run. It must not run now either.
func (c Command) declinedInRecording() string {
	if c.advisor == nil || c.advisor.replay == nil || c.service != nil {
		return ""
	}
	return c.advisor.replay.player.Declined(c.Call)
}

// saying returns a clause with the reason that the user has given for a refusal, or "".
func saying(verdict approval.Verdict) string {
	if verdict.Reason == "" {
		return ""
	}
	return `, saying: "` + verdict.Reason + `"`
}

// approve asks the person. Meanwhile the run's deadline stands still, and so do the time-outs of the commands that wait
// for the agent.
func (g Gate) approve(ctx context.Context, a *Agent, request approval.Request) (approval.Verdict, error) {
	defer g.Deadline.Hold()()
	for _, caller := range a.waiting {
		defer caller.Hold()()
	}
	request.Agent = a.ID
	return g.Desk.Approve(ctx, request)
}

// rightsAt returns what a command of that tier may do. Where medium needs approval, a command that was wrongly rated
// low must not be able to do what medium does.
func rightsAt(tier risk.Tier, rights policy.Permissions) policy.Permissions {
	if tier > risk.Low || rights.Approve >= risk.Medium {
		return rights
	}
	limit := rights
	limit.Confined = true
	confined, _ := policy.Intersect(rights, limit)
	return confined
}
