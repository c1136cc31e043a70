package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/run/output"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxCheckOutput is how many characters of a check's output the model and the journal get.
const maxCheckOutput = 16_000

// run runs the command on a copy of a tree, with the agent's rights and nothing else of the agent's.
func (c *checker) run(ctx context.Context, tree snapshot.Hash) (result verify.Result, err error) {
	s, a := c.supervisor, c.agent
	if s.Executor.Fleet == nil || a.seat != nil {
		return c.runOn(ctx, a.seat, tree)
	}
	where := placement{agent: a.ID, what: "the check", visit: !c.queues}
	err = s.onWorkers(ctx, where, func(seat *fleet.Seat, _ int) (err error) {
		result, err = c.runOn(seat.Context(), seat, tree)
		if err == nil && result.Failure != "" {
			err = s.checkListed(seat)
		}
		return err
	})
	return result, err
}

func (s *Supervisor) newTrialName() string { return "check-" + strconv.FormatInt(s.checks.Add(1), 10) }

// runOn is run on a seat, which is nil in a run without workers.
func (c *checker) runOn(ctx context.Context, seat *fleet.Seat, tree snapshot.Hash) (verify.Result, error) {
	s, a := c.supervisor, c.agent
	runner := a.forService(a.Rights, c.shell, nil)
	runner.seat = seat
	files, discard, err := a.Workspace.Trial(ctx, workspace.TrialOptions{
		Name: s.newTrialName(), Tree: tree, Alone: c.alone, Writable: !c.stored, On: runner.site(),
		Warn: func(text string) { s.Log.Notice(a.ID, text) },
	})
	if err != nil {
		return verify.Result{}, s.Life.SandboxFailed(ctx, err)
	}
	defer discard()
	runner.Workspace, runner.Services = files, a.Services.ForSubagent()
	// What the agent has put into a database of its own is no part of its result.
	stopListed, err := s.Executor.startListed(ctx, runner, a.Services.PerCopy(), " (check)")
	defer stopListed()
	if err != nil {
		return verify.Result{}, err
	}

	printed := output.NewCapture(s.Redactor)
	command := s.checkCommand(c.check, c.rated)
	command.Spec.Stdout, command.Intent, command.starter = printed, a.Task, c.approval
	outcome, err := s.Executor.Run(ctx, runner, command)
	shown := truncate.New(maxCheckOutput)
	_, _ = io.WriteString(shown, printed.End(!outcome.OutputCut).Text)
	result := verify.Result{Output: shown.String(), Final: outcome.Refused != ""}
	var notes []note
	switch {
	case outcome.Refused != "":
		result.Failure = "was refused: " + outcome.Refused
	case slices.Contains(outcome.Hit, container.LimitTime):
		result.Failure = fmt.Sprintf("timed out after %v", command.Spec.Timeout)
		notes = []note{{user: "--until-timeout", model: "no check gets longer"}}
	case outcome.DirGone:
		result.Failure = "could not start in " + c.shell.Dir + ", which its copy of the workspace does not have"
	case outcome.ExitCode != 0:
		result.Failure = "ended with exit code " + strconv.Itoa(outcome.ExitCode)
		notes = outcome.obstacles()
	}
	result.Told = result.Failure
	if len(notes) > 0 {
		result.Failure += " (" + strings.Join(forUser(notes), "; ") + ")"
		result.Told += " (" + strings.Join(forModel(notes), "; ") + ")"
	}
	result.Failure, result.Told = s.Redactor.String(result.Failure), s.Redactor.String(result.Told)
	return result, err
}

func (s *Supervisor) checkCommand(check verify.Check, rated bool) Command {
	spec := container.Spec{Script: check.Until, Timeout: cmp.Or(check.Timeout, s.Executor.Limits.MaxTimeout)}
	command := Command{Origin: FromCheck, Spec: spec, check: true}
	if rated {
		command.Origin = FromFile
	}
	return command
}

// admitCheck decides on a check that a model has chosen, before any work is done for it. A person is asked only once.
func (s *Supervisor) admitCheck(ctx context.Context, parent *Agent, t Task, advisor *advisor) (*decision, error) {
	e, a := s.Executor, parent.forService(t.Rights, t.Shell, t.caller)
	coverage, err := e.Checkpoints.Wait(ctx)
	if err != nil {
		return nil, err
	}
	command := s.checkCommand(t.Check, true)
	command.Explanation = "It is the check of a subagent's result."
	d := e.Gate.decide(ctx, a, command, coverage)
	if d.refused() {
		const subject = "the command of --until was refused: "
		refused := errors.New(subject + advisor.tellOf(subject, d.refusal))
		return nil, cmp.Or(e.recordDecision(a, command, d), refused)
	}
	return &d, nil
}
