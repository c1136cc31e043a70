package chat

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/app/slash"
)

const queueRows = 4

// View has, from the top: the work in progress, the queue, the editor or what has its place, and a line of status.
func (m *model) View() tea.View {
	if m.plain || m.leaving || m.width == 0 {
		return tea.NewView("")
	}
	rows := m.viewRows()
	var status []string
	if rows > 3 {
		status = []string{"  " + m.theme.Paint(render.Dim, m.status())}
	}
	rows -= len(status)
	inputRows := rows - 1
	if m.job != nil && m.question == nil {
		inputRows = rows / 2
	}
	input, cursor := m.inputView(max(inputRows, 1))
	rows -= len(input)
	var above []string
	if rows > 0 {
		queue := m.queueView(min(rows/2, queueRows))
		above = slices.Concat(m.workView(rows-1-len(queue)), []string{""}, queue)
	}
	cursor.Y += len(above)
	return m.show(slices.Concat(above, input, status), cursor)
}

func (m *model) inputView(rows int) ([]string, *tea.Cursor) {
	switch {
	case m.asking():
		return m.answerView(rows)
	case m.picker != nil:
		return m.picker.view(m.theme, rows)
	}
	return m.editor.View(m.theme, m.width, rows)
}

func (m *model) answerView(rows int) ([]string, *tea.Cursor) {
	q := m.question
	bar := m.theme.Paint(render.Yellow, "┃ ")
	var lines []string
	for _, choice := range append(q.choices(), q.hint) {
		for _, line := range m.theme.Lines(render.Normal, choice) {
			lines = append(lines, render.Indent(render.Wrap(line, m.width-5), bar, bar+"  ")...)
		}
	}
	lines = lines[:min(len(lines), rows-1)]
	answer, cursor := q.answer.View(m.theme, m.width-2, rows-len(lines))
	cursor.X, cursor.Y = cursor.X+2, cursor.Y+len(lines)
	return append(lines, render.Indent(answer, bar, bar)...), cursor
}

func (m *model) workView(rows int) []string {
	if m.job == nil || m.question != nil || rows < 1 {
		return nil
	}
	if m.job.isTurn() {
		return m.Feed.frame(m.width-1, rows)
	}
	label := fmt.Sprintf("%s %v", m.job.label, time.Since(m.job.began).Truncate(time.Second))
	return append(m.Feed.frame(m.width-1, rows-1), m.theme.Paint(render.Yellow, label))
}

// queueView lists what waits, and the text that is set aside while a question has the keyboard.
func (m *model) queueView(rows int) []string {
	var lines []string
	add := func(label, text string) {
		text = strings.Join(strings.Fields(fmt.Sprintf("%.*s", 4*m.width, text)), " ")
		lines = append(lines, m.theme.Paint(render.Dim, label)+m.theme.Paint(render.Normal, text))
	}
	for _, line := range m.queued() {
		add("queued: ", line)
	}
	if m.asking() && m.editor.Text() != "" {
		add("set aside: ", m.editor.Text())
	}
	if hidden := len(lines) - rows + 1; hidden > 1 && rows > 0 {
		return append([]string{m.theme.Paint(render.Dim, fmt.Sprintf("queued: %d more", hidden))}, lines[hidden:]...)
	}
	return lines[:min(len(lines), rows)]
}

func (m *model) status() string {
	hint := m.commandHint()
	switch {
	case m.picker != nil && !m.asking():
		return pickerHelp
	case m.job != nil && m.job.stopping:
		return "stopping…"
	case m.asking():
		return "Enter answers · Esc refuses and stops the turn"
	case m.question != nil:
		return "A question waits. It takes the keyboard when you pause."
	case hint != "":
		return hint
	case m.job != nil && len(m.queued()) > 0:
		return "Esc interrupts · Up takes the last message back"
	case m.job != nil:
		return "Esc interrupts · Enter queues a message"
	case m.lastKey == "ctrl+c":
		return "Ctrl-D leaves · Ctrl-Y brings cut text back"
	}
	status := m.conversation.Status()
	parts := []string{status.Model}
	if status.Context > 0 && status.Window > 0 {
		parts = append(parts, slash.Share(status, "context %d%% of %s"))
	}
	if status.Total.Priced && status.Total.Cost > 0 {
		parts = append(parts, format.Money(status.Total.Cost))
	}
	if status.Until != "" {
		parts = append(parts, "until "+strings.Join(strings.Fields(status.Until), " "))
	}
	return strings.Join(append(parts, "/help"), " · ")
}
