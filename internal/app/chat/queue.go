package chat

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/app/slash"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// What is entered during a job waits in one of two places. A message for a running turn is in the conversation's own
// queue, from which it reaches the model after the current command. All else waits in the model for the job's end, and
// so does whatever is entered after it, so that the order is kept.

func isQuit(line string) bool {
	return slices.Contains([]string{"q", "exit", "quit", "/exit", "/quit"}, line)
}

// enter takes the editor's text.
func (m *model) enter() tea.Cmd {
	line := m.editor.Take()
	if line == "" {
		m.prompted = false
		return nil
	}
	if isQuit(line) {
		m.waiting = append(m.waiting, line)
		return m.advance()
	}
	m.history.Add(line)
	in, err := m.commands.Parse(line)
	if err == nil {
		err = prompt.CheckTask(line)
	}
	switch {
	case err != nil:
		m.echo(line)
		m.printError(err)
	case in.Command != nil && in.Command.Anytime && m.job != nil:
		m.echo(line)
		_, _ = m.runCommand(context.Background(), in)
	default:
		m.waiting = append(m.waiting, line)
		if m.plain && m.job != nil {
			m.Feed.print("(queued)")
		}
	}
	return m.advance()
}

// echo puts what was entered in the scrollback, unless a plain terminal has just shown it after the prompt.
func (m *model) echo(line string) {
	if !m.prompted {
		m.Feed.print(echo(m.theme, line)...)
	}
	m.prompted = false
}

// advance starts the first line that waits if nothing runs, and hands the messages after it to a running turn.
func (m *model) advance() (cmd tea.Cmd) {
	for len(m.waiting) > 0 && !m.leaving && m.picker == nil {
		line := m.waiting[0]
		in, _ := m.commands.Parse(line)
		switch {
		case m.job == nil && isQuit(line):
			m.leaving = true
		case m.job == nil:
			cmd = m.begin(line, in)
		case m.job.isTurn() && !m.job.stopping && in.IsMessage() && !isQuit(line):
			m.conversation.Queue(in.Message)
		default:
			return cmd
		}
		m.waiting = m.waiting[1:]
	}
	return cmd
}

// queued returns all that waits, in its order.
func (m *model) queued() (lines []string) {
	for _, message := range m.conversation.Queued() {
		lines = append(lines, slash.Line(message))
	}
	return append(lines, m.waiting...)
}

// unqueue takes back the messages that have not reached the model.
func (m *model) unqueue() {
	var lines []string
	for _, message := range m.conversation.Unqueue() {
		lines = append(lines, slash.Line(message))
	}
	m.waiting = append(lines, m.waiting...)
}

// takeBackLast moves the last line that waits to the editor. It reports whether there was one.
func (m *model) takeBackLast() bool {
	m.unqueue()
	last := len(m.waiting) - 1
	if last < 0 {
		return false
	}
	m.editor.Prepend(m.waiting[last])
	m.waiting = m.waiting[:last]
	return true
}

// giveBack follows a job that failed or was stopped, after which what waits may no longer be wanted. Messages return to
// the editor, and commands stay in the history.
func (m *model) giveBack() {
	var messages []string
	for _, line := range m.waiting {
		in, _ := m.commands.Parse(line)
		switch {
		case isQuit(line):
			m.leaving = true
		case in.IsMessage() && !m.plain:
			messages = append(messages, line)
		default:
			m.Feed.print(m.theme.Lines(render.Yellow, "not sent: "+line)...)
		}
	}
	m.waiting = nil
	m.editor.Prepend(strings.Join(messages, "\n"))
}
