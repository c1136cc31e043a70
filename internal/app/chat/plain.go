package chat

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/nestbox/nestbox/internal/app/editor"
)

// A terminal that cannot move its cursor stays in its usual mode, in which it edits and echoes each line itself. The
// model is the same, and nothing but finished lines and a prompt is printed.

// printPlain prints the new lines, and then the prompt if it is the user's turn.
func (m *model) printPlain() {
	if len(m.unprinted) > 0 {
		if m.cooked != nil {
			for i := range m.unprinted {
				m.unprinted[i] += "\r"
			}
		}
		printPlainly(m.unprinted)
		m.unprinted, m.prompted = nil, false
	}
	switch {
	case m.prompted || m.leaving:
	case m.asking():
		_, _ = io.WriteString(os.Stderr, "answer"+editor.Prompt)
	case m.job == nil:
		_, _ = io.WriteString(os.Stderr, "\n"+editor.Prompt)
	default:
		return
	}
	m.prompted = true
}

// readEachKey, while it is on, makes the terminal hand over a line that has been begun. That may be the end of a paste,
// or a text whose end must not answer a question.
func (m *model) readEachKey(on bool) {
	fd := int(os.Stdin.Fd())
	switch {
	case on && m.cooked == nil:
		m.cooked, _ = term.MakeRaw(fd)
	case !on && m.cooked != nil:
		_ = term.Restore(fd, m.cooked)
		m.cooked = nil
	}
}
