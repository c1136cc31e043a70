package editor

import (
	"bytes"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

const (
	// burstGap is shorter than the time between two keys that a person types.
	burstGap = 30 * time.Millisecond
	// pasteGap ends a burst that is known to be a paste, which a slow link or a busy machine may hold up.
	pasteGap = 300 * time.Millisecond
)

// Bursts finds the pastes that a terminal does not mark as such. It holds back an Enter that comes at once after
// another key, and takes it for a line break if more text follows at once.
type Bursts struct {
	// Lines says that the terminal sends whole lines, in which Enter arrives as Ctrl-J.
	Lines bool

	// held is the burst from its first line break on, as it was typed.
	held []byte
	last time.Time
}

// burstEnd is sent when no key may have followed the one at that time.
type burstEnd time.Time

// Filter takes each message of a program, and returns those to act on in its place.
func (b *Bursts) Filter(msg tea.Msg) ([]tea.Msg, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		return b.key(msg, time.Now())
	case tea.PasteMsg:
		return append(b.release(), msg), nil
	case burstEnd:
		if b.last.Equal(time.Time(msg)) {
			return b.release(), nil
		}
		return nil, nil
	}
	return []tea.Msg{msg}, nil
}

// Holding reports whether a burst has yet to end.
func (b *Bursts) Holding() bool { return len(b.held) > 0 }

func (b *Bursts) key(key tea.KeyPressMsg, now time.Time) ([]tea.Msg, tea.Cmd) {
	quick := now.Sub(b.last) < burstGap || b.Holding()
	b.last = now
	switch name := key.Keystroke(); {
	case name == "enter" && quick:
		b.held = append(b.held, '\r')
	case name == "ctrl+j" && (quick || b.Lines):
		b.held = append(b.held, '\n')
	case name == "tab" && (b.Holding() || b.Lines):
		b.held = append(b.held, '\t')
	case key.Text != "" && b.Holding():
		b.held = append(b.held, key.Text...)
	default:
		return append(b.release(), key), nil
	}
	gap := burstGap
	if len(bytes.TrimSpace(b.held)) > 0 {
		gap = pasteGap
	}
	return nil, tea.Tick(gap, func(time.Time) tea.Msg { return burstEnd(now) })
}

// release ends a burst. A line break at its very end is Enter.
func (b *Bursts) release() (msgs []tea.Msg) {
	text, entered := strings.CutSuffix(clean(string(b.held)), "\n")
	b.held = nil
	if text != "" {
		msgs = append(msgs, tea.PasteMsg{Content: text})
	}
	if entered {
		msgs = append(msgs, tea.KeyPressMsg{Code: tea.KeyEnter})
	}
	return msgs
}
