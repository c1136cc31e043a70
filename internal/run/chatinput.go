package run

import (
	"cmp"
	"context"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// Input is a message of the user's, ready for the model.
type Input struct {
	Text string
	// Images are stored pictures.
	Images []agent.Image
	// The Prompt of the Additions holds Text too, and lacks the notes.
	journal.Additions
}

// Tell keeps a note for the model, which reads it with the user's next message.
func (c *Chat) Tell(note *journal.Note) {
	note.Text = c.Supervisor.Redactor.String(note.Text)
	c.notes = append(c.notes, note.Text)
	c.Supervisor.Log.Record(journal.Root, note)
}

// withNotes redacts an Input, and puts the notes so far before it. It returns the text that the model reads.
func (c *Chat) withNotes(in *Input) string {
	redact := c.Supervisor.Redactor.String
	in.Text, in.Prompt = redact(in.Text), redact(in.Prompt)
	// A recorded prompt has its notes already.
	if len(c.notes) > 0 && c.Root.Loop.model.replay == nil {
		in.Prompt = strings.TrimSpace(strings.Join(append(c.notes, cmp.Or(in.Prompt, in.Text)), "\n\n"))
	}
	c.notes = nil
	return cmp.Or(in.Prompt, in.Text)
}

// steer is the agent.Agent's Steer.
func (c *Chat) steer(ctx context.Context) (messages []agent.Message) {
	loop := c.Root.Loop
	// A replay finds a message's place by the results that are on record before it.
	loop.recordLoopResults(c.loop.History)
	var inputs []Input
	if replay := loop.model.replay; replay != nil {
		for _, m := range replay.player.Messages(len(loop.openCalls)) {
			inputs = append(inputs, Input{Text: m.Text, Images: m.Images, Additions: m.Additions})
		}
	} else if c.Steer != nil {
		inputs = c.Steer(ctx)
	}
	for _, in := range inputs {
		messages = append(messages, agent.Message{Role: agent.RoleUser, Text: c.withNotes(&in), Images: in.Images})
		c.Supervisor.Log.Record(journal.Root,
			&journal.Message{Text: in.Text, Images: in.Images, Additions: in.Additions})
	}
	return messages
}
