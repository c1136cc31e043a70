package run

import (
	"cmp"
	"context"
	"errors"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// checker holds one agent's work on one task to its Check.
type checker struct {
	supervisor *Supervisor
	agent      *Agent
	check      verify.Check
	// shell is what the command starts with, whatever the agent has done to its own.
	shell container.State
	// rated is set unless the user has typed the command. approval, if set, is the decision that let it in.
	rated    bool
	approval *decision
	// alone is as in workspace.TrialOptions. stored is set if the check is of a stored tree, and no agent is at work.
	alone, stored bool
	// queues is set if it waits for a seat on a worker, as a task does.
	queues bool
	replay *replayer

	judge      *verify.Judge
	protection *protection
	// answered is set while the agent has done nothing since its last check.
	answered bool
}

func (s *Supervisor) newChecker(a *Agent, t Task) *checker {
	return &checker{
		supervisor: s, agent: a, check: t.Check, shell: t.Shell, judge: verify.NewJudge(t.Check),
		rated: t.approval != nil || t.replay != nil, approval: t.approval, alone: t.ShowLeftOut,
	}
}

// around returns work whose protected paths end as they are in base, however it ends. A zero base is the agent's files
// as the work finds them.
func (c *checker) around(base snapshot.Hash, work job) job {
	if c.check.IsZero() {
		return work
	}
	return func(ctx context.Context) (answer string, err error) {
		if c.check.Until != "" {
			// The root keeps its layer for later turns.
			release := c.supervisor.Executor.LayerCache(c.agent)
			if c.agent.Parent != nil {
				defer release()
				defer c.agent.cancelPrewarmed(0)
			}
		}
		if c.protection, err = c.supervisor.protect(ctx, c.agent, base, c.check.Protect, c.shell.Dir); err != nil {
			return "", err
		}
		answer, err = work(ctx)
		if c.protection == nil || c.supervisor.Life.sandboxIsGone() {
			return answer, err
		}
		if !c.answered {
			ctx, cancel := windUp(ctx)
			defer cancel()
			if _, _, restoreErr := c.settle(ctx); restoreErr != nil {
				c.supervisor.Log.Notice(c.agent.ID, "the protected paths may have changed: "+restoreErr.Error())
				return answer, cmp.Or(err, restoreErr)
			}
		}
		c.protection.end()
		return answer, err
	}
}

// answer checks an answer. It returns the feedback with which the agent is to go on or, without any, the final answer.
func (c *checker) answer(ctx context.Context, text string) (answer, feedback string, err error) {
	if c.check.Until == "" && c.check.Schema == "" {
		return text, "", nil
	}
	s := c.supervisor
	tree, restored, err := c.settle(ctx)
	var ran verify.Result
	if err == nil && c.check.Until != "" {
		ran, err = c.run(ctx, tree)
	}
	if err != nil {
		// Another try at putting the paths back would fail in the same way.
		c.answered = errors.Is(err, ErrUnverified)
		return text, "", err
	}
	verdict := c.judge.Judge(text, ran, restored)
	verdict.Record.Feedback = s.Redactor.String(verdict.Record.Feedback)
	c.record(verdict.Record, tree)
	c.replay.compareCheck(c.agent, verdict.Record)
	c.answered = verdict.Record.Feedback == ""
	return verdict.Answer, verdict.Record.Feedback, cmp.Or(verdict.Err, s.Life.Err())
}

func (c *checker) record(result *journal.CheckResult, tree snapshot.Hash) {
	if c.check.Until != "" {
		result.Tree = tree.String()
	}
	c.supervisor.Log.Record(c.agent.ID, result)
}

// settle returns the agent's files once they are at rest and the protected paths are back, and those paths.
func (c *checker) settle(ctx context.Context) (tree snapshot.Hash, restored []string, err error) {
	if c.check.Until == "" && c.protection == nil {
		return tree, nil, nil
	}
	// A service could change the files after they were checked.
	c.agent.Services.StopAll()
	if c.protection != nil {
		return c.protection.restore(ctx)
	}
	tree, err = c.supervisor.freeze(ctx, c.agent)
	return tree, nil, err
}

// freeze returns an agent's files as they are now.
func (s *Supervisor) freeze(ctx context.Context, a *Agent) (snapshot.Hash, error) {
	if _, err := s.Executor.Checkpoints.Wait(ctx); err != nil {
		return snapshot.Hash{}, err
	}
	tree, err := a.Workspace.Freeze(ctx)
	return tree, cmp.Or(context.Cause(ctx), err)
}

// Verify runs a task's check on a stored tree, with the protected paths as they are in the task's Base. It returns
// nil if the check passes or the task has none, and an error of the kind ErrUnverified if it fails.
func (s *Supervisor) Verify(ctx context.Context, parent *Agent, t Task, tree snapshot.Hash) error {
	if t.Check.Until == "" {
		return nil
	}
	c := s.newChecker(parent.child(t), t)
	c.stored, c.queues = true, !t.Urgent
	if len(t.Check.Protect) > 0 && t.Base != (snapshot.Hash{}) {
		var err error
		guard := guardOf(parent, t.Base, compileGlobs(parent, t.Check.Protect, t.Shell.Dir))
		if tree, err = guard.RestoreDated(tree); err != nil {
			return err
		}
	}
	ran, err := c.run(ctx, tree)
	if err != nil {
		return err
	}
	result := &journal.CheckResult{Passed: ran.Failure == "", Output: ran.Output}
	if !result.Passed {
		result.Reason = "on the merged files, the check " + ran.Failure
		err = verify.Unverified(result.Reason, ran)
	}
	c.record(result, tree)
	return cmp.Or(s.Life.Err(), err)
}

// compareCheck does nothing outside a replay, where r is nil.
func (r *replayer) compareCheck(a *Agent, result *journal.CheckResult) {
	if r != nil {
		r.record(a, r.player.CompareCheck(result)...)
	}
}
