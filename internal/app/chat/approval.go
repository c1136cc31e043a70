package chat

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/app/editor"
	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/orchestrator"
)

// pause is how long a question must have been in view, with no key pressed, before it takes the keyboard. Until then
// keys go to the editor, so that what a person was typing cannot answer it.
const pause = time.Second

// question is an approval that waits for its answer.
type question struct {
	orchestrator.Approval
	verdict chan orchestrator.Verdict

	// The rest is the model's. open is set once the question has the keyboard, which it gets at opensAt.
	opensAt        time.Time
	open, answered bool
	answer         *editor.Editor
	hint           string
}

// pauseOver is sent when a question may be ready to open.
type pauseOver struct{}

func (f *Feed) approve(ctx context.Context, a orchestrator.Approval) (orchestrator.Verdict, error) {
	q := &question{Approval: a, verdict: make(chan orchestrator.Verdict, 1), answer: editor.New(&editor.History{})}
	f.update(func() {
		f.emit(spaced(q.lines(f.theme)))
		f.question = q
	})
	defer f.update(func() { f.question = nil })
	select {
	case verdict := <-q.verdict:
		return verdict, nil
	case <-ctx.Done():
		return orchestrator.Verdict{}, context.Cause(ctx)
	}
}

// lines show the whole command. Nothing of the model's starts a line, and the rating comes last, where no long command
// can push it away.
func (q *question) lines(t render.Theme) []string {
	who := "the agent"
	if q.Agent != journal.Root {
		who = "subagent " + q.Agent
	}
	var lines []string
	add := func(margin string, style render.Style, text string, split func(string, int) []string) {
		for _, line := range t.Lines(style, text) {
			for _, row := range split(render.ExpandTabs(line), columns()-2-len(margin)) {
				for _, piece := range render.Rows(row, columns()-2-len(margin)) {
					lines = append(lines, t.Paint(render.Yellow, "┃ ")+margin+piece)
				}
			}
		}
	}
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if q.Host != "" {
		add("", render.Bold, fmt.Sprintf("A command of %s wants to connect to %s.", who, oneLine(q.Host)), render.Wrap)
		return lines
	}
	add("", render.Bold, fmt.Sprintf("In %s, %s wants to run:", oneLine(q.Dir), who), render.Wrap)
	add("    ", render.Cyan, q.Command, render.Rows)
	if q.Explanation != "" {
		add("  ", render.Normal, "It says: "+oneLine(q.Explanation), render.Wrap)
	}
	add("", render.Yellow, "Risk "+q.Tier+": "+oneLine(strings.Join(q.Reasons, "; ")), render.Wrap)
	return lines
}

// wholeWords reports whether consent must be spelt out.
func (q *question) wholeWords() bool { return q.Tier == "high" }

// choices lists the answers.
func (q *question) choices() []string {
	yes, always := "y", "a"
	if q.wholeWords() {
		yes, always = "yes", "always"
	}
	what := "run it"
	if q.Host != "" {
		what = "allow it for the rest of the run"
	}
	lines := []string{fmt.Sprintf("%-12s%s", yes, what)}
	if q.Kind != "" {
		lines = append(lines, fmt.Sprintf("%-12sand for the rest of the run: %s", always, q.Kind))
	}
	return append(lines, fmt.Sprintf("%-12s%s", "no, REASON", "refuse, and tell the model why if you like"))
}

// read understands an answer. ok is false for any other text.
func (q *question) read(line string) (v orchestrator.Verdict, ok bool) {
	line = strings.TrimSpace(line)
	switch word := strings.ToLower(line); {
	case word == "yes", word == "y" && !q.wholeWords():
		return orchestrator.Verdict{Allow: true}, true
	case q.Kind != "" && (word == "always" || word == "a" && !q.wholeWords()):
		return orchestrator.Verdict{Allow: true, Always: true}, true
	}
	rest := strings.TrimLeftFunc(line, func(r rune) bool { return r < unicode.MaxASCII && unicode.IsLetter(r) })
	word := strings.ToLower(strings.TrimSuffix(line, rest))
	return orchestrator.Verdict{Reason: strings.TrimLeft(rest, " \t\n,.:;，")}, word == "n" || word == "no"
}

// ask makes the feed's question the model's. An answer that was begun to a question that has gone is kept.
func (m *model) ask(q *question) tea.Cmd {
	if q != nil && q.answered {
		q = nil
	}
	if q == m.question {
		return nil
	}
	if m.question != nil {
		m.editor.Update(tea.PasteMsg{Content: m.question.answer.Take()})
	}
	m.question = q
	if q == nil {
		return nil
	}
	return m.postpone()
}

func (m *model) postpone() tea.Cmd {
	m.question.opensAt = time.Now().Add(pause)
	return tea.Tick(pause, func(time.Time) tea.Msg { return pauseOver{} })
}

func (m *model) openQuestion() tea.Cmd {
	q := m.question
	switch {
	case q == nil || q.open || time.Now().Before(q.opensAt):
	case len(m.unprinted) > 0 || m.inEditor:
		return m.postpone()
	default:
		q.open, m.prompted = true, false
		if m.plain {
			m.Feed.print(m.theme.Lines(render.Normal, strings.Join(q.choices(), "\n"))...)
		}
	}
	return nil
}

// asking reports whether a question has the keyboard.
func (m *model) asking() bool { return m.question != nil && m.question.open }

func (m *model) settle(verdict orchestrator.Verdict) {
	m.question.answered = true
	m.question.verdict <- verdict
	m.question = nil
}

// answerWith takes a key or a paste while the question is open.
func (m *model) answerWith(msg tea.Msg) {
	q := m.question
	if !q.answer.Update(msg) {
		return
	}
	typed := q.answer.Text()
	line := q.answer.Take()
	verdict, ok := q.read(line)
	switch word := strings.ToLower(line); {
	case ok:
		if !m.plain {
			m.Feed.print(render.Indent(m.theme.Lines(render.Bold, line), m.theme.Paint(render.Yellow, "┃ "), "  ")...)
		}
		m.settle(verdict)
		return
	case word == "", word == "y", word == "a", word == "always":
		q.hint = "Type one of the answers above."
	default:
		m.editor.Update(tea.PasteMsg{Content: typed})
		q.hint = "That is no answer, so it is kept for your next message."
	}
	if m.plain {
		m.Feed.print(q.hint)
		m.prompted = false
	}
}
