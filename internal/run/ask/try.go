package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run"
)

// try shows a command and, unless it is only to be printed, sends it down the path of every command.
func (x *exchange) try(ctx context.Context, p Proposal) (Try, error) {
	shown := Try{Proposal: p, Note: "it was only shown"}
	command := run.Command{
		Origin: run.FromAsk, Spec: container.Spec{Script: p.Command},
		Intent: p.Intent, Explanation: p.Explanation, Risk: p.Risk,
	}
	rating, err := x.executor.Rate(ctx, x.agent, command)
	if err != nil {
		return Try{Proposal: p, Note: "it was interrupted before it ran"}, err
	}
	// What the policy refuses is not handed to the user to run either.
	allowed, host := rating.Tier <= x.agent.Rights.MaxRisk, x.hostSubject(p, rating)
	forHost := allowed && host != ""
	// A request for approval shows the command itself.
	if x.DryRun || forHost || !x.executor.Gate.NeedsApproval(x.agent, rating) {
		x.say("$ %s", p.Command)
		x.say("  %s", p.Explanation)
		x.say("Risk %s", strings.TrimSuffix(rating.Tier.String()+": "+strings.Join(rating.Reasons, "; "), ": "))
	}
	if forHost {
		shown.Note = host + " is about your machine, and the sandbox sees only the workspace and --mount " +
			"directories, not the host's processes, ports or services; read the command and run it yourself"
	}
	switch {
	case x.DryRun && !allowed:
		return shown, fmt.Errorf("the policy refuses this %s command, so it is not printed for use", rating.Tier)
	case x.DryRun:
		if forHost {
			x.say("nestbox: %s", shown.Note)
		}
		_, err := io.WriteString(cmp.Or(x.Stdout, io.Discard), x.redact(p.Command)+"\n")
		return shown, err
	case forHost:
		err := x.executor.Refuse(x.agent, command, rating, shown.Note)
		return shown, cmp.Or(err, errors.New("not run: "+shown.Note))
	}
	return x.execute(ctx, p, command)
}

// hostSubject names what in a command is about the user's machine, which the sandbox does not show, if anything is.
func (x *exchange) hostSubject(p Proposal, rating risk.Rating) string {
	var subject string
	if !rating.Unrated {
		subject = HostState(p.Command, append(mountTargets(x.agent), x.workspaceRoot())...)
	}
	if p.Host {
		return cmp.Or(subject, "this")
	}
	return subject
}

func (x *exchange) execute(ctx context.Context, p Proposal, command run.Command) (Try, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout, stderr := truncate.New(maxOutput), truncate.New(maxOutput)
	command.Spec.Stdout = run.CancelOnError(io.MultiWriter(stdout, cmp.Or(x.Stdout, io.Discard)), cancel)
	command.Spec.Stderr = run.CancelOnError(io.MultiWriter(stderr, cmp.Or(x.Stderr, io.Discard)), cancel)
	if x.input != nil {
		command.Spec.Stdin = x.input.Reader()
	}
	before := x.agent.Shell
	outcome, err := x.executor.Run(ctx, x.agent, command)
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return Try{Proposal: p, Note: "it was interrupted, and may have done part of its work"}, err
	}
	if outcome.Refused != "" {
		return Try{Proposal: p, Note: outcome.Refused}, errors.New("not run: " + x.redact(outcome.Refused))
	}
	x.result = outcome.Result
	if outcome.ExitCode != 0 {
		// The corrected command is written for the directory in the prompt, wherever this one went.
		x.agent.Shell = before
	}
	notes := outcome.Notes()
	x.warn(notes...)
	try := Try{Proposal: p, Ran: true, ExitCode: outcome.ExitCode, Stdout: stdout.String(), Stderr: stderr.String()}
	if note := outcome.ConfinementNote(try.Stderr); note != "" {
		x.warn("the command was rated low, so it had a read-only workspace and no network")
		notes = append(notes, note)
	}
	try.Note = strings.Join(notes, "\n")
	return try, nil
}
