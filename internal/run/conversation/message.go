package conversation

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/attach"
	"github.com/nestbox/nestbox/internal/run/picture"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/skills"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Message is what the user sends. orchestrator.Message has the same fields, and describes them.
type Message struct {
	Text   string
	Images []agent.Image
	Paths  []string
	Skill  string
}

// Send takes a turn, and returns its answer.
func (c *Conversation) Send(ctx context.Context, m Message) (string, error) {
	defer c.refresh()
	c.beginCounting()
	return c.chat.Send(ctx, func() (run.Input, error) { return c.compose(ctx, m) })
}

// Queue may be called at any time. So may Queued and Unqueue.
func (c *Conversation) Queue(m Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, m)
}

// Queued returns the messages that have yet to reach the model.
func (c *Conversation) Queued() []Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.queue)
}

// Unqueue takes them back.
func (c *Conversation) Unqueue() (queued []Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	queued, c.queue = c.queue, nil
	return queued
}

// takeQueued is the Chat's Steer. A message that cannot be sent stays queued, and Send later says why.
func (c *Conversation) takeQueued(ctx context.Context) (inputs []run.Input) {
	c.refresh()
	var unsent []Message
	for _, m := range c.Unqueue() {
		if in, err := c.compose(ctx, m); err == nil {
			inputs = append(inputs, in)
		} else {
			unsent = append(unsent, m)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(unsent, c.queue...)
	return inputs
}

// Skills returns those that the user can name. It may be called at any time.
func (c *Conversation) Skills() []prompt.Skill {
	return skills.List(c.host, c.chat.Supervisor.Prompts.UserSkills)
}

// Check returns an error if a message cannot be sent as it is.
func (c *Conversation) Check(m Message) error {
	_, err := c.skillOf(m)
	if err == nil && (m.Text != "" || m.Skill == "" && len(m.Images)+len(m.Paths) == 0) {
		err = prompt.CheckTask(m.Text)
	}
	return cmp.Or(err, picture.Check(m.Images))
}

func (c *Conversation) skillOf(m Message) (prompt.Skill, error) {
	if m.Skill == "" {
		return prompt.Skill{}, nil
	}
	all := c.Skills()
	if i := slices.IndexFunc(all, func(s prompt.Skill) bool { return s.Name == m.Skill }); i >= 0 {
		return all[i], nil
	}
	return prompt.Skill{}, fmt.Errorf("there is no skill named %q", m.Skill)
}

// compose stores a message's pictures and reads its attachments.
func (c *Conversation) compose(ctx context.Context, m Message) (in run.Input, err error) {
	if err := c.Check(m); err != nil {
		return in, err
	}
	if m.Text == "" && m.Skill == "" {
		m.Text = "See what I have attached."
	}
	in.Text, in.Skill = m.Text, m.Skill
	text, paths := m.Text, m.Paths
	skill, _ := c.skillOf(m)
	if skill.Name != "" {
		text = strings.TrimSpace(fmt.Sprintf(
			"Use the skill %s. Follow its instructions below, whose paths are relative to %s.\n\n%s",
			skill.Name, path.Dir(skill.Path), text))
		paths = append([]string{skill.Path}, paths...)
	}
	attached, err := c.reader().Read(ctx, paths)
	if err != nil {
		return in, err
	}
	for _, image := range m.Images {
		stored, err := c.log.Images().Save(image)
		if err != nil {
			return in, err
		}
		in.Images = append(in.Images, stored)
	}
	in.Images = append(in.Images, attached.Images...)
	in.Files = slices.DeleteFunc(attached.Paths, func(path string) bool { return path == skill.Path })
	text += attached.Text
	if text != m.Text {
		in.Prompt = text
	}
	return in, nil
}

func (c *Conversation) reader() attach.Reader {
	s, a := c.chat.Supervisor, c.chat.Root.Agent
	return attach.Reader{
		Peek: func(ctx context.Context, script string, stdout io.Writer) ([]agent.Image, error) {
			return s.Executor.Peek(ctx, a, script, stdout)
		},
		Masked: func(name string) bool {
			if !path.IsAbs(name) {
				name = path.Join(a.Shell.Dir, name)
			}
			return slices.ContainsFunc(c.host.Masks.Paths(), func(masked string) bool {
				return locate.Within(path.Clean(name), path.Join(c.host.Location.Root, masked))
			})
		},
		Redact: s.Redactor.String, Warn: c.warn,
	}
}
