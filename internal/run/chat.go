package run

import (
	"cmp"
	"context"
	"errors"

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
	// Steer, if set, returns what the user has written during a turn.
	Steer func(ctx context.Context) []Input

	// loop is nil before the first turn.
	loop   *agent.Agent
	answer string
	// notes go to the model with the user's next message.
	notes []string
}

// Answer returns that of the last turn.
func (c *Chat) Answer() string { return c.answer }

// Do does a piece of the root's work in the conversation, which it starts if this is the first.
func (c *Chat) Do(ctx context.Context, work func() error) error {
	return c.Root.Do(ctx, func() error {
		defer c.Root.Agent.Rest()
		if c.loop == nil {
			if err := c.start(ctx); err != nil {
				return err
			}
		}
		return work()
	})
}

// Turn gives the root agent a task, and returns its redacted answer.
func (c *Chat) Turn(ctx context.Context, task string) (answer string, err error) {
	return c.Send(ctx, func() (Input, error) { return Input{Text: task}, nil })
}

// Send is Turn for a task that compose makes, once the sandbox has the user's files.
func (c *Chat) Send(ctx context.Context, compose func() (Input, error)) (answer string, err error) {
	root, s := c.Root, c.Supervisor
	err = c.Do(ctx, func() error {
		in, err := compose()
		if err == nil {
			err = c.beginTurn(in)
		}
		if err != nil {
			return err
		}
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

func (c *Chat) beginTurn(in Input) error {
	if text := c.withNotes(&in); text != "" {
		in.Images, c.Attached = append(c.Attached, in.Images...), nil
		c.loop.History = append(c.loop.History, agent.Message{Role: agent.RoleUser, Text: text, Images: in.Images})
	}
	if len(c.loop.History) == 1 {
		return WithKind(ErrOptions,
			errors.New("the conversation is empty, so there is nothing to go on with; give a task"))
	}
	start := &journal.TurnStart{
		Task: in.Text, Images: in.Images, Additions: in.Additions, Check: c.Check.Record(),
		Commit: c.Root.ReviewedCommit(),
	}
	if start.Check != nil {
		start.CheckDir = c.CheckDir
	}
	c.Supervisor.Log.Record(journal.Root, start)
	c.Root.Loop.BeginTurn()
	c.Root.Agent.Task = truncate.Beginning(cmp.Or(in.Text, in.Skill))
	return nil
}

func (c *Chat) start(ctx context.Context) error {
	s, a, loop := c.Supervisor, c.Root.Agent, c.Root.Loop
	if err := c.Root.Again(ctx, func() error { return s.Probe(ctx, a) }); err != nil {
		return err
	}
	kind := a.Workspace.Kind()
	system := s.Prompts.system(loop, kind) + s.Redactor.String(c.Check.Instructions())
	s.Log.Record(a.ID, &journal.AgentStart{View: string(kind), State: journal.State(a.Shell), System: system})
	c.loop = c.newAgent([]agent.Message{{Role: agent.RoleSystem, Text: system}})
	if c.Resumed == nil {
		return nil
	}
	// With the history in it, this journal can be resumed without the one before.
	notes := append(c.Resumed.PendingNotes(), c.notes...)
	return c.Replace(journal.HistoryResumed, c.Resumed.History(), notes, c.Resumed.Images)
}
