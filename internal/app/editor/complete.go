package editor

import (
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/app/render"
)

// Candidate is one way to finish a word.
type Candidate struct {
	// Text replaces the word. Label and Help are shown in the list of candidates.
	Text, Label, Help string
}

// Completer is given the text before the cursor. It returns the offset of the word to finish, and the ways to do so.
type Completer func(before string) (start int, candidates []Candidate)

// menu lists the candidates of the last Tab.
type menu struct {
	start      int
	candidates []Candidate
	// chosen is -1 until Tab is pressed again.
	chosen int
}

// tab indents at the start of a line. Elsewhere it adds what all candidates share, and then goes through them.
func (e *Editor) tab(step int) {
	if m := e.menu; m != nil {
		m.chosen = (max(m.chosen, min(-step, 0)) + step + len(m.candidates)) % len(m.candidates)
		e.replace(m.start, e.at, strings.TrimSuffix(m.candidates[m.chosen].Text, " "))
		return
	}
	if strings.TrimSpace(e.text[e.lineStart():e.at]) == "" {
		e.replace(e.at, e.at, "\t")
		return
	}
	if e.Complete == nil {
		return
	}
	start, candidates := e.Complete(e.text[:e.at])
	if len(candidates) == 0 {
		return
	}
	shared := candidates[0].Text
	for _, c := range candidates {
		for !strings.HasPrefix(c.Text, shared) {
			shared = shared[:runeStart(shared, len(shared)-1)]
		}
	}
	if len(candidates) == 1 || len(shared) > e.at-start {
		e.replace(start, e.at, shared)
	}
	if len(candidates) > 1 {
		e.menu = &menu{start, candidates, -1}
	}
}

// view lists the candidates around the chosen one in at most that many rows.
func (m *menu) view(theme render.Theme, rows int) []string {
	shown := len(m.candidates)
	if shown > rows {
		shown = max(rows-1, 1)
	}
	first := max(m.chosen-shown+1, 0)
	width := 0
	for _, c := range m.candidates[first : first+shown] {
		width = max(width, render.Width(c.Label))
	}
	var lines []string
	for i, c := range m.candidates[first : first+shown] {
		marker, style := "  ", render.Normal
		if first+i == m.chosen {
			marker, style = "› ", render.Cyan
		}
		line := theme.Paint(style, marker+c.Label) + strings.Repeat(" ", width-render.Width(c.Label)+2) +
			theme.Paint(render.Dim, c.Help)
		lines = append(lines, strings.ReplaceAll(line, "\n", " "))
	}
	if more := len(m.candidates) - shown; more > 0 && shown < rows {
		lines = append(lines, theme.Paint(render.Dim, fmt.Sprintf("  … %d more", more)))
	}
	return lines
}
