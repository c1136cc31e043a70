package run

import (
	"context"
	"errors"
	"slices"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model"
)

// Replace gives the model another conversation below its system prompt, and other notes. Call it within Do.
func (c *Chat) Replace(reason string, history []agent.Message, notes []string, images journal.Images) error {
	log := c.Supervisor.Log
	for _, m := range history {
		if err := log.Images().Share(images, m.Images); err != nil {
			return err
		}
	}
	event := &journal.History{Reason: reason, Messages: history, Notes: notes}
	if reason == journal.HistoryResumed {
		event.Check, event.CheckDir = c.Check.Record(), c.CheckDir
	}
	log.Record(journal.Root, event)
	c.loop.History, c.notes = slices.Concat(c.loop.History[:1], history), slices.Clone(notes)
	c.Root.Loop.instructions.Forget()
	c.Root.Loop.lastUsage = agent.Usage{}
	return nil
}

// Compact has the model replace the conversation with a summary. Call it within Do.
func (c *Chat) Compact(ctx context.Context, focus string) error {
	if len(c.loop.History) == 1 {
		return WithKind(ErrOptions, errors.New("there is no conversation to compact yet"))
	}
	c.Root.Loop.BeginTurn()
	if err := c.loop.Compact(ctx, c.Supervisor.Redactor.String(focus)); err != nil {
		return err
	}
	return c.Replace(journal.HistoryCompacted, c.loop.History[1:], c.notes, c.Supervisor.Log.Images())
}

// Model returns the root's model.
func (c *Chat) Model() Model { return c.Root.Loop.model }

// SetModel has another model go on with the conversation. What was learnt of the last one is dropped.
func (c *Chat) SetModel(m Model) {
	loop := c.Root.Loop
	loop.model, loop.Model.vision.textOnly, loop.Model.prompts = m, false, promptSizes{}
	if c.loop != nil {
		c.loop = c.newAgent(c.loop.History)
	}
}

func (c *Chat) newAgent(history []agent.Message) *agent.Agent {
	loop := c.Root.Loop
	return &agent.Agent{
		Model: loop.Model, Tools: []agent.Tool{loop.Tool}, Window: loop.model.Info.Window,
		History: history, Steer: c.steer,
	}
}

// Context returns the tokens that the conversation takes of the model's window. They are as the provider last counted
// them, or estimated if the conversation has been replaced since.
func (c *Chat) Context() int {
	last := c.Root.Loop.lastUsage
	if tokens := last.PromptTokens + last.CompletionTokens; tokens > 0 || c.loop == nil {
		return tokens
	}
	return model.Estimate(agent.Request{Messages: c.loop.History})
}
