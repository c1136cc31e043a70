package run

import (
	"context"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/run/verify"
)

// Chat is the root agent's conversation with its model, turn by turn.
type Chat struct {
	Supervisor *Supervisor
	Root       *Root
	// Resumed, if set, is the run whose conversation this one goes on with.
	Resumed *transcript.Run
	// KeepServices lets the root's services outlast a turn.
	KeepServices bool
	// Check is what the result of each turn must pass, and CheckDir is where its command starts.
	Check    verify.Check
	CheckDir string
	// Attached are stored pictures, which go with the next task.
	Attached []agent.Image

	// loop is nil before the first turn.
	loop   *agent.Agent
	answer string
}

// Answer returns that of the last turn.
func (c *Chat) Answer() string { return c.answer }

// Turn gives the root agent a task, and returns its redacted answer.
func (c *Chat) Turn(ctx context.Context, task string) (answer string, err error) {
	root, s := c.Root, c.Supervisor
	err = root.Do(ctx, func() error {
		if c.loop == nil {
			if err := c.start(ctx); err != nil {
				return err
			}
		}
		task = s.Redactor.String(task)
		start := &journal.TurnStart{Task: task, Check: c.Check.Record()}
		if start.Check != nil {
			start.CheckDir = c.CheckDir
		}
		if task != "" {
			start.Images, c.Attached = c.Attached, nil
			c.loop.History = append(c.loop.History,
				agent.Message{Role: agent.RoleUser, Text: task, Images: start.Images})
		}
		s.Log.Record(journal.Root, start)
		root.Loop.BeginTurn()
		root.Agent.Task = truncate.Beginning(task)
		text, err := c.work(ctx)
		root.Loop.recordLoopResults(c.loop.History)
		root.Agent.Rest()
		if !c.KeepServices {
			root.Agent.Services.StopAll()
		}
		answer = s.Redactor.String(text)
		c.answer = answer
		if root.branch != nil {
			root.branch.answer = answer
		}
		s.Log.Record(journal.Root, &journal.TurnEnd{Outcome: OutcomeOf(answer, err)})
		return err
	})
	return answer, err
}

func (c *Chat) start(ctx context.Context) error {
	s, a, loop := c.Supervisor, c.Root.Agent, c.Root.Loop
	if err := s.Probe(ctx, a); err != nil {
		return err
	}
	kind := a.Workspace.Kind()
	system := s.Prompts.system(loop, kind) + s.Redactor.String(c.Check.Instructions())
	s.Log.Record(a.ID, &journal.AgentStart{View: string(kind), State: journal.State(a.Shell), System: system})
	c.loop = &agent.Agent{
		Model: loop.Model, Tools: []agent.Tool{loop.Tool}, Window: loop.model.Info.Window,
		History: []agent.Message{{Role: agent.RoleSystem, Text: system}},
	}
	if c.Resumed != nil {
		// With the history in it, this journal can be resumed without the one before.
		history := c.Resumed.History()
		for _, m := range history {
			if err := s.Log.Images().Share(c.Resumed.Images, m.Images); err != nil {
				return err
			}
		}
		s.Log.Record(a.ID, &journal.History{Reason: journal.HistoryResumed, Messages: history})
		c.loop.History = append(c.loop.History, history...)
	}
	return nil
}
