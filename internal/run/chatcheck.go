package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// checkedTask returns what the Chat's check asks of a turn.
func (c *Chat) checkedTask() Task {
	root := c.Root
	return Task{
		Check: c.Check, Shell: container.State{Dir: c.CheckDir}, Rights: root.Agent.Rights, ShowLeftOut: true,
		replay: root.Loop.model.replay,
	}
}

// work has the model go on from its history until its answer passes the check.
func (c *Chat) work(ctx context.Context) (string, error) {
	if c.Check.Attempts > 0 {
		return c.race(ctx)
	}
	checker := c.Supervisor.newChecker(c.Root.Agent, c.checkedTask())
	checker.replay = c.Root.Loop.model.replay
	return checker.around(c.takeProtected(), func(ctx context.Context) (answer string, err error) {
		var task string
		if last := c.loop.History[len(c.loop.History)-1]; isAnswer(last) && c.hasMoreToDo() {
			checker.judge.Recheck()
			if answer, task, err = checker.answer(ctx, agent.Answer(c.loop.History)); task == "" || err != nil {
				return answer, err
			}
		}
		for {
			if answer, err = c.loop.Run(ctx, task); err != nil {
				if checker.protection != nil {
					// Undo can then bring back what is about to be overwritten.
					c.Root.checkpointStep()
				}
				return answer, err
			}
			if answer, task, err = checker.answer(ctx, answer); task == "" || err != nil {
				return answer, err
			}
		}
	})(ctx)
}

// hasMoreToDo reports whether an answer that is on record has yet to pass a check, or to reach a branch.
func (c *Chat) hasMoreToDo() bool { return !c.Check.IsZero() || c.Root.branch != nil }

func isAnswer(m agent.Message) bool { return m.Role == agent.RoleAssistant && len(m.Calls) == 0 }

// takeProtected returns, once, the tree whose protected paths the resumed run was stopped before it could put back.
// It is zero if there is none.
func (c *Chat) takeProtected() snapshot.Hash {
	if c.Resumed == nil {
		return snapshot.Hash{}
	}
	tree, err := snapshot.ParseHash(c.Resumed.Protected)
	c.Resumed.Protected = ""
	if err != nil {
		return snapshot.Hash{}
	}
	if !c.Root.Agent.Workspace.Host.Store.Has(tree) {
		c.Root.warn("the files that the resumed run protected are no longer stored, " +
			"so they are protected as they are now")
		return snapshot.Hash{}
	}
	return tree
}

// race gives a turn to several attempts, each a subagent with the root's model, and lands the one that is picked.
func (c *Chat) race(ctx context.Context) (string, error) {
	s, root, into := c.Supervisor, c.Root, c.Root.Files.Durable()
	t := c.checkedTask()
	t.images = userImages(c.loop.History)
	t.Prompt, t.ShowLeftOut = retell(c.loop.History), len(root.Agent.Services.Running()) == 0
	// The last run may have been a plain one, and have left protected paths changed.
	if base := c.takeProtected(); base != (snapshot.Hash{}) {
		nothing := func(context.Context) (string, error) { return "", nil }
		if _, err := s.newChecker(root.Agent, t).around(base, nothing)(ctx); err != nil {
			return "", err
		}
	}
	if _, err := s.Executor.Checkpoints.Wait(ctx); err != nil {
		return "", err
	}
	var err error
	if into.Kind() == mounts.ReadOnly {
		t.Isolation = ReadOnly
	} else if t.Base, err = into.Freeze(ctx); err != nil {
		return "", err
	}

	picked := s.race(ctx, root.Agent, t, root.Loop.model)
	if picked.Err == nil {
		// A result that has passed lands even if the budget has run out since, but not after an interruption.
		if stopped := context.Cause(ctx); errors.Is(stopped, context.Canceled) {
			picked.Err = stopped
		}
		picked = s.Land(context.WithoutCancel(ctx), into, picked)
	}
	if picked.Err != nil && len(picked.Changes) > 0 {
		return picked.Answer, fmt.Errorf(
			"%w\nnothing was merged; `nestbox diff %s --agent %s` prints that attempt's changes",
			picked.Err, root.runID, picked.Agent)
	}
	if picked.Err == nil && root.branch != nil {
		root.branch.picked = picked.Head()
	}
	if picked.Err == nil {
		c.loop.History = append(c.loop.History, agent.Message{Role: agent.RoleAssistant, Text: picked.Answer})
	}
	return picked.Answer, picked.Err
}

// retell returns a conversation's messages and answers as the task of an agent that has not taken part in it.
func retell(history []agent.Message) string {
	said := slices.DeleteFunc(slices.Clone(history), func(m agent.Message) bool {
		return m.Role != agent.RoleUser && !isAnswer(m)
	})
	if len(said) == 1 {
		return said[0].Text
	}
	parts := []string{"Go on with the work of this conversation between the user and an earlier agent."}
	for _, m := range said {
		speaker := "User: "
		if isAnswer(m) {
			speaker = "Agent: "
		}
		parts = append(parts, speaker+m.Text)
	}
	return strings.Join(parts, "\n\n")
}
