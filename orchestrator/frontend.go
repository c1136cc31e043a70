package orchestrator

import (
	"context"
	"strings"

	"github.com/nestbox/nestbox/internal/run/approval"
	"github.com/nestbox/nestbox/internal/run/undo"
)

// Frontend is what shows a run to a person. Any field may be nil. Its texts are redacted, but may hold control
// characters. Options.Events has the events that a call is about before that call.
type Frontend struct {
	// Approve takes the place of Options.Ask. Calls come one at a time, and must return when ctx ends.
	// An error refuses.
	Approve func(ctx context.Context, a Approval) (Verdict, error)
	// Output gets what the running commands of all agents print, without escape sequences, in pieces that may end
	// inside a character. call is the id of the tool call, or empty. It is called from many goroutines, and must not
	// block.
	Output func(agent, call, text string)
	// Edited gets what a step of the root has changed, before the next command starts. calls are the ids of the step's
	// tool calls, and none for Shell. It is not called if Undo is off.
	Edited func(calls []string, changes Changes)
}

// Approval asks a person whether a command may run or, if Host is set, whether it may connect.
type Approval struct {
	// Agent is "root" or a subagent's id. Call is the id of its tool call, or empty.
	Agent, Call string
	// Explanation is what the model said with the call.
	Command, Dir, Explanation string
	// Tier is "low", "medium" or "high", for these Reasons.
	Tier    string
	Reasons []string
	// Host is HOST:PORT. Consent to it holds for the rest of the run.
	Host string
	// Kind says what Verdict.Always allows. If it is empty, only this one command can be allowed.
	Kind string
}

// Verdict is the answer to an Approval.
type Verdict struct {
	// Always, with Allow, also allows later commands whose every risk is of that Kind.
	Allow, Always bool
	// Reason goes to the model with a refusal.
	Reason string
}

func (c *Conversation) connect(f Frontend) {
	r, s := c.run, c.run.supervisor
	if f.Approve != nil {
		s.Prompts.Environment.CanApprove = true
		person := func(ctx context.Context, q approval.Request) (approval.Verdict, error) {
			if err := r.log.Flush(ctx); err != nil {
				return approval.Verdict{}, err
			}
			verdict, err := f.Approve(ctx, publicApproval(q, s.Redactor.String))
			return approval.Verdict(verdict), err
		}
		s.Executor.Gate.Desk = approval.NewDesk(person)
	}
	s.Executor.Output = f.Output
	if f.Edited != nil {
		r.root.WatchEdits(func(calls []string, edits undo.Edits) {
			// The end of the turn has the same changes, and reports what goes wrong.
			if changes, err := c.describe(edits, nil); err == nil && len(changes.Files)+changes.Ignored > 0 {
				flush(r.log)
				f.Edited(calls, changes)
			}
		})
	}
}

func publicApproval(q approval.Request, redact func(string) string) Approval {
	a := Approval{
		Agent: q.Agent, Call: q.Call, Command: redact(q.Command), Dir: redact(q.Dir),
		Explanation: redact(q.Explanation), Host: redact(q.Host), Kind: redact(strings.Join(q.Kinds, "; ")),
	}
	if q.Host == "" {
		a.Tier = q.Rating.Tier.String()
	}
	for _, reason := range q.Rating.Reasons {
		a.Reasons = append(a.Reasons, redact(reason))
	}
	return a
}
