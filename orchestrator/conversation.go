package orchestrator

import (
	"context"
	"errors"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/conversation"
)

// Conversation is a Run as a person drives it. Queue, Queued, Unqueue, Status and Skills may be called at any time, and
// its other methods one at a time, like those of the Run. A method that is cancelled or fails leaves the conversation
// fit to go on, as long as the Run's Err is nil.
type Conversation struct {
	run   *Run
	inner *conversation.Conversation
}

// Message is what a person sends to the model.
type Message struct {
	Text string
	// Images are from ReadImage.
	Images []agent.Image
	// Paths name files, directories and pictures to attach, from Status.Dir. They are read in the sandbox. One that is
	// masked or missing is left out, with a notice unless it is a bare word that may be no path at all.
	Paths []string
	// Skill names one of Skills for the model to follow. Text may then be empty.
	Skill string
}

// Status is how a conversation stands.
type Status struct {
	// Dir is where the next command starts, and Until is the command that checks each turn.
	Model, Dir, Until string
	// Turn is the usage of the current or the last turn, and Total that of the run. Both include subagents.
	Turn, Total agent.Usage
	// Context is how many tokens of the model's Window the conversation takes. Either is 0 if it is unknown.
	Context, Window int
}

// Skill is a skill of the project's or of the user's.
type Skill struct{ Name, Description string }

// Converse returns the run's conversation. Call it at most once, before any other method of the Run, all of which then
// use the Frontend too.
func (r *Run) Converse(f Frontend) *Conversation {
	c := &Conversation{r, r.conversation}
	c.connect(f)
	return c
}

// Send is Turn for a Message.
func (c *Conversation) Send(ctx context.Context, m Message) (answer string, err error) {
	r := c.run
	if r.root.Loop.OwnModel() == nil {
		return "", errNoModel
	}
	if m.Text == "" && m.Skill == "" && len(m.Images)+len(m.Paths) == 0 {
		return r.Turn(ctx, "")
	}
	if err := c.inner.Check(conversation.Message(m)); err != nil {
		return "", optionsError(err)
	}
	ctx, done := r.call(ctx)
	defer done(&err)
	answer, err = c.inner.Send(ctx, conversation.Message(m))
	r.noteCheck(err)
	return answer, err
}

// Queue has a message reach the model during a turn, as soon as the running command has ended. The model's further
// calls of that step are not run. A message that is still queued when Send returns stays so: call Unqueue.
func (c *Conversation) Queue(m Message) { c.inner.Queue(conversation.Message(m)) }

// Queued returns the messages that have yet to reach the model.
func (c *Conversation) Queued() []Message { return publicMessages(c.inner.Queued()) }

// Unqueue takes those messages back.
func (c *Conversation) Unqueue() []Message { return publicMessages(c.inner.Unqueue()) }

func publicMessages(queued []conversation.Message) (messages []Message) {
	for _, m := range queued {
		messages = append(messages, Message(m))
	}
	return messages
}

// Status returns how the conversation stands.
func (c *Conversation) Status() Status { return Status(c.inner.Status()) }

// Skills returns the skills that a Message can name, sorted by name.
func (c *Conversation) Skills() (skills []Skill) {
	for _, s := range c.inner.Skills() {
		skills = append(skills, Skill{s.Name, c.run.supervisor.Redactor.String(s.Description)})
	}
	return skills
}

// Shell runs a script of the user's own where the model's commands run, as a turn that can be undone. It is not rated.
// The model gets its output with the next message.
func (c *Conversation) Shell(ctx context.Context, script string) (output string, exitCode int, err error) {
	ctx, done := c.run.call(ctx)
	defer done(&err)
	return c.inner.Shell(ctx, script)
}

// Compact replaces the conversation with the model's summary of it. focus, if not empty, says what that must keep.
func (c *Conversation) Compact(ctx context.Context, focus string) (err error) {
	if c.run.root.Loop.OwnModel() == nil {
		return errNoModel
	}
	ctx, done := c.run.call(ctx)
	defer done(&err)
	return c.inner.Compact(ctx, focus)
}

// Clear has the model forget the conversation. The files stay as they are.
func (c *Conversation) Clear() error { return c.change(c.inner.Clear) }

// SetModel has another model of the same server go on with the conversation. The run's model must be from NewModel.
func (c *Conversation) SetModel(name string) error {
	return c.change(func(context.Context) error {
		own, ok := c.run.root.Loop.OwnModel().(*clientModel)
		if !ok {
			return optionsError(errors.New("only a model from NewModel can be changed"))
		}
		options := own.options
		options.Model = name
		next, err := NewModel(options)
		if err != nil {
			return err
		}
		info := next.(*clientModel).client.Info()
		if c.run.supervisor.Meter.Budget.Cost > 0 && info.NeverPriced {
			return run.UnpricedError(name)
		}
		c.inner.SetModel(run.Model{Model: next, Info: info})
		return nil
	})
}

// Allow lets commands reach a host for the rest of the run. It takes what Network.Allow does.
func (c *Conversation) Allow(host string) error {
	return c.change(func(context.Context) error { return c.inner.Allow(host) })
}

// Until sets Check.Until for the turns to come. An empty command removes it.
func (c *Conversation) Until(command string) error {
	return c.change(func(context.Context) error { return c.inner.Until(command) })
}

// change does what takes too little time to be cancelled.
func (c *Conversation) change(do func(context.Context) error) (err error) {
	if err := c.run.Err(); err != nil {
		return err
	}
	ctx, done := c.run.call(context.Background())
	defer done(&err)
	return do(ctx)
}
