package chat

import (
	"errors"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/nestbox/nestbox/internal/app/editor"
)

// A terminal that cannot move its cursor stays in its usual mode, in which it edits and echoes each line itself. The
// model is the same, and nothing but finished lines and a prompt is printed.

// cookedInput passes Ctrl-D on as a key. In that mode the terminal reports it as the end of the input.
type cookedInput struct{ *os.File }

func (c cookedInput) Read(p []byte) (int, error) {
	n, err := c.File.Read(p)
	if errors.Is(err, io.EOF) && term.IsTerminal(int(c.Fd())) {
		return copy(p, "\x04"), nil
	}
	return n, err
}

// printPlain prints the new lines, and then the prompt if it is the user's turn. The prompt has the text that was set
// aside for a question.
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
	case m.question != nil && m.question.open:
		_, _ = io.WriteString(os.Stderr, "answer"+editor.Prompt)
	case m.job == nil:
		_, _ = io.WriteString(os.Stderr, "\n"+editor.Prompt+m.theme.Paint("", m.editor.Text()))
	default:
		return
	}
	m.prompted = true
}

// readEachKey makes the terminal hand over a line that has been begun, so that its end cannot answer a question.
func (m *model) readEachKey() {
	if m.plain {
		m.cooked, _ = term.MakeRaw(int(os.Stdin.Fd()))
	}
}

func (m *model) restoreMode() {
	if m.cooked != nil {
		_ = term.Restore(int(os.Stdin.Fd()), m.cooked)
		m.cooked = nil
	}
}
