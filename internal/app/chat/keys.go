package chat

import (
	"errors"
	"io"
	"os"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/orchestrator"
)

// keyboard is stdin without the silent end at which Bubble Tea would wait for ever.
type keyboard struct{ *os.File }

func (k keyboard) Read(p []byte) (int, error) {
	n, err := k.File.Read(p)
	switch {
	case !errors.Is(err, io.EOF):
		return n, err
	case tui.IsTerminal(k.File):
		// That is how a terminal that edits lines itself reports Ctrl-D.
		return copy(p, "\x04"), nil
	}
	return 0, errors.New("the terminal has been closed")
}

func (m *model) keysHelp() string {
	if m.plain {
		return "Ctrl-C stops a turn. q, exit or Ctrl-D leaves. A backslash at the end of a line continues it."
	}
	return `Enter                     send, or queue while the agent works
Ctrl-J, Alt-Enter, \Enter start a new line
Esc, Ctrl-C               stop the turn, and keep the conversation
Up, Ctrl-R                recall or search what you entered
Tab                       complete a path or a command
Ctrl-G                    edit the text in $EDITOR
Ctrl-D, q                 leave`
}

// input gives a key or a paste to whatever has the keyboard.
func (m *model) input(msg tea.Msg) tea.Cmd {
	key, _ := msg.(tea.KeyPressMsg)
	name := key.Keystroke()
	stops := name == "esc" || name == "ctrl+c"
	afterCtrlX := m.lastKey == "ctrl+x"
	m.lastKey = name
	switch {
	case name == "ctrl+z":
		return tea.Suspend
	case name == "ctrl+l":
		return tea.ClearScreen
	case m.asking() && stops && m.job == nil:
		// A service may ask between turns.
		m.settle(orchestrator.Verdict{})
		return nil
	case m.asking() && !stops:
		if name == "ctrl+j" {
			msg = tea.KeyPressMsg{Code: tea.KeyEnter}
		}
		m.answerWith(msg)
		return nil
	case m.picker != nil:
		return m.pick(msg)
	case m.editor.Modal() && !m.asking():
	case stops && m.job != nil:
		m.lastKey = ""
		m.interrupt()
		return nil
	case name == "ctrl+d" && m.editor.Text() == "":
		m.waiting = append(m.waiting, "exit")
		return m.advance()
	case name == "up" && m.editor.Text() == "" && m.takeBackLast():
		return m.advance()
	case !m.plain && (name == "ctrl+g" || name == "ctrl+e" && afterCtrlX):
		m.inEditor = true
		return m.editor.External(m.ctx)
	}
	if m.editor.Update(msg) {
		return m.enter()
	}
	return nil
}

func (m *model) pick(msg tea.Msg) tea.Cmd {
	chosen, done := m.picker.update(msg)
	if !done {
		return nil
	}
	m.picker = nil
	if chosen >= 0 {
		m.waiting = append([]string{m.choices[chosen].Line}, m.waiting...)
	}
	return m.advance()
}
