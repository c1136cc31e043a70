package transcript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
)

// historyItem is a step of the root or, if step is nil, a task given to it. A step becomes messages only once the
// whole journal is read, because its results come later.
type historyItem struct {
	task   string
	images []agent.Image
	step   *Step
}

// History returns the root's conversation without its system prompt. Every call in it has a result.
func (r *Run) History() []agent.Message {
	history := slices.DeleteFunc(slices.Clone(r.history), func(m agent.Message) bool {
		return m.Role == agent.RoleSystem
	})
	for _, item := range r.since {
		if item.step == nil {
			history = append(history, agent.Message{Role: agent.RoleUser, Text: item.task, Images: item.images})
		} else {
			history = append(history, item.step.messages()...)
		}
	}
	for i, message := range history {
		history[i] = r.moved.message(message)
	}
	return history
}

// Answer returns the root's answer, if the last thing that it did was to give one.
func (r *Run) Answer() (answer string, finished bool) {
	history := r.History()
	if len(history) == 0 || history[len(history)-1].Role != agent.RoleAssistant {
		return "", false
	}
	return agent.Answer(history), true
}

func (s *Step) messages() []agent.Message {
	messages := []agent.Message{s.Reply.Message}
	for _, call := range s.Reply.Message.Calls {
		c := s.Calls[call.ID]
		messages = append(messages,
			agent.Message{Role: agent.RoleTool, CallID: call.ID, Text: c.text(), Images: c.images()})
	}
	if s.Reply.Cut && len(messages) == 1 {
		messages = append(messages, agent.Message{Role: agent.RoleUser, Text: agent.CutNotice})
	}
	return messages
}

func (c *Call) text() string {
	switch {
	case c.Result != nil:
		return c.Result.Text + c.Result.Advice
	case !c.Started:
		return "Not run: nestbox was stopped before this call."
	}
	var answers Answers
	for _, subagent := range c.Subagents {
		if subagent.End != nil && subagent.End.Status == journal.StatusOK {
			answers = append(answers, Answer{Task: subagent.Task, Text: subagent.End.Answer})
		}
	}
	return answers.String() + "[interrupted: nestbox was stopped while this command ran. Its output is lost, " +
		"it may have had effects, and it has not been run again. Check what it did before you repeat it]"
}

// Answer is a subagent's task and its answer.
type Answer struct{ Task, Text string }

// Answers are those of the subagents that had finished when their caller's command was interrupted.
type Answers []Answer

// String returns lines for the command's result, or nothing.
func (answers Answers) String() string {
	if len(answers) == 0 {
		return ""
	}
	const maxAnswers = 50_000
	text := "These subagents of the command had finished:\n"
	for _, answer := range answers {
		task, reply := truncate.New(200), truncate.New(max(maxAnswers/len(answers), 200))
		_, _ = task.Write([]byte(answer.Task))
		_, _ = reply.Write([]byte(strings.TrimSpace(answer.Text)))
		text += fmt.Sprintf("Task: %s\nAnswer: %s\n", task, reply)
	}
	return text
}
