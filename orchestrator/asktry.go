package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/ask"
)

// try shows a command and, unless it is only to be printed, sends it down the path of every command.
func (a *asking) try(ctx context.Context, p ask.Proposal) (ask.Try, error) {
	r, try := a.run, ask.Try{Proposal: p, Note: "it was only shown"}
	rating, host := r.rate(p.Command, p.Risk, r.root.state.Dir), ""
	if !rating.Unrated {
		host = ask.HostState(p.Command, r.shownFolders()...)
	}
	if p.Host {
		host = cmp.Or(host, "this")
	}
	// What the policy refuses is not handed to the user to run either.
	forHost := host != "" && rating.Tier <= r.maxRisk
	if inQuestion := rating.Tier > r.approve && rating.Tier <= r.maxRisk && r.options.Ask != nil; a.DryRun || forHost || !inQuestion {
		a.show(p, rating)
	}
	if forHost {
		try.Note = host + " is about your machine, and the sandbox sees only the workspace and --mount directories, " +
			"not the host's processes, ports or services; read the command and run it yourself"
	}
	switch {
	case a.DryRun && rating.Tier > r.maxRisk:
		return try, fmt.Errorf("the policy refuses this %s command, so it is not printed for use", rating.Tier)
	case a.DryRun:
		if forHost {
			a.say("nestbox: %s", try.Note)
		}
		_, err := io.WriteString(cmp.Or(a.Stdout, io.Discard), r.redactor.String(p.Command)+"\n")
		return try, err
	case forHost:
		r.refused.Add(1)
		r.record(journal.Root, &journal.CommandStart{
			Command: p.Command, Dir: r.root.state.Dir, UID: r.workspace.UID, User: r.sandbox.Info().User, Intent: p.Intent,
			Explanation: p.Explanation, Tier: rating.Tier.String(), Reasons: rating.Reasons, Profile: r.options.Policy.Profile,
			Decision: journal.DecisionRefused, By: journal.ByPolicy, Why: try.Note,
		})
		return try, errors.New("not run: " + try.Note)
	}
	return a.execute(ctx, p)
}

func (a *asking) show(p ask.Proposal, rating risk.Rating) {
	a.say("$ %s", p.Command)
	a.say("  %s", p.Explanation)
	a.say("Risk %s", strings.TrimSuffix(rating.Tier.String()+": "+strings.Join(rating.Reasons, "; "), ": "))
}

func (a *asking) execute(ctx context.Context, p ask.Proposal) (ask.Try, error) {
	// A closed stdout is the caller's affair, not a failure of the sandbox.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r, stdout, stderr := a.run, truncate.New(askOutput), truncate.New(askOutput)
	spec := container.Spec{
		Script: p.Command,
		Stdout: cancelOnError(io.MultiWriter(stdout, cmp.Or(a.Stdout, io.Discard)), cancel),
		Stderr: cancelOnError(io.MultiWriter(stderr, cmp.Or(a.Stderr, io.Discard)), cancel),
	}
	if a.input != nil {
		spec.Stdin = a.input.Reader()
	}
	before := r.root.state
	end, err := r.root.execute(ctx, command{source: fromAsk, spec: spec, intent: p.Intent, explanation: p.Explanation, risk: p.Risk})
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return ask.Try{Proposal: p, Note: "it was interrupted, and may have done part of its work"}, err
	} else if end.refused != "" {
		return ask.Try{Proposal: p, Note: end.refused}, errors.New("not run: " + r.redactor.String(end.refused))
	}
	if a.result = end.Result; end.ExitCode != 0 {
		// The corrected command is written for the directory in the prompt, wherever this one went.
		r.root.state = before
	}
	notes := append(r.limitNotes(end.Result), end.refusals...)
	r.warn(notes...)
	try := ask.Try{Proposal: p, Ran: true, ExitCode: end.ExitCode, Stdout: stdout.String(), Stderr: stderr.String()}
	if note := blockedNote(end, try.Stderr); note != "" {
		r.warn("the command was rated low, so it had a read-only workspace and no network")
		notes = append(notes, note)
	}
	try.Note = strings.Join(notes, "\n")
	return try, nil
}

// finish saves and explains a command that succeeded.
func (a *asking) finish(ctx context.Context, try ask.Try) error {
	r := a.run
	if a.Save != "" {
		if err := ask.Save(r.workspace.Root, a.Save, try.Proposal); err != nil {
			return fmt.Errorf("the command ran, but cannot be saved: %w", err)
		}
		a.say("nestbox: saved as %s", ask.SavedPath(a.Save))
	}
	if a.NoExplain {
		return nil
	}
	reply, err := r.root.Complete(ctx, agent.Request{Messages: []agent.Message{
		{Role: agent.RoleSystem, Text: ask.ExplainPrompt}, {Role: agent.RoleUser, Text: ask.Explain(a.turn.Request, try)},
	}})
	if err != nil && ctx.Err() == nil {
		// The command's work is done, and a script must not do it again for want of a comment.
		r.warn("the output is not explained: " + err.Error())
	}
	a.say("  %s", strings.TrimSpace(reply.Message.Text))
	return context.Cause(ctx)
}

// shownFolders returns where containers see the host's own files.
func (r *Run) shownFolders() []string {
	folders := []string{r.workspace.Root}
	for _, m := range r.root.space.Extra() {
		folders = append(folders, m.Target)
	}
	return folders
}
