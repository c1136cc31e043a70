// Package editor is the place where a person types a message: several lines, readline's keys, a history, completion
// and $EDITOR. It is a part of a Bubble Tea program. Unlike the text area of that library it keeps tabs, and links no
// package that searches for a clipboard program each time nestbox starts.
package editor

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/app/render"
)

// Prompt stands before the text.
const Prompt = "> "

const maxUndo = 100

// Editor holds the text that is being typed.
type Editor struct {
	// Complete serves Tab. It may be nil.
	Complete Completer

	buffer
	history *History
	recall  recall
	search  *search
	menu    *menu
	// killed is what Ctrl-Y puts back.
	killed string
	undo   []buffer
	// typing is set within a word, which is undone as one.
	typing bool
	// width is that of the text at the last View.
	width int
	// problem is shown until the next key.
	problem error
}

// New returns an empty Editor.
func New(history *History) *Editor { return &Editor{history: history, width: 78} }

// Text returns what has been typed.
func (e *Editor) Text() string { return e.text }

// Prepend puts lines above what has been typed.
func (e *Editor) Prepend(text string) {
	if text != "" && e.text != "" {
		text += "\n"
	}
	e.buffer, e.search, e.menu = buffer{text + e.text, len(text) + e.at}, nil, nil
}

// Take empties the editor, and returns its text without the blank lines around it. A new text that was left for an
// entry of the history goes into the history.
func (e *Editor) Take() string {
	text := strings.TrimRight(e.text, " \t\n")
	start := len(text) - len(strings.TrimLeft(text, " \t\n"))
	if e.recall.back > 0 {
		e.history.Add(e.entry(0))
	}
	e.buffer, e.recall, e.search, e.menu, e.undo = buffer{}, recall{}, nil, nil, nil
	return text[strings.LastIndexByte(text[:start], '\n')+1:]
}

// Modal reports whether a search or a list of candidates is open, which Esc closes.
func (e *Editor) Modal() bool { return e.search != nil || e.menu != nil }

// Update acts on a message, and reports whether it was the Enter that sends the text.
func (e *Editor) Update(msg tea.Msg) (entered bool) {
	before, wasTyping := e.buffer, e.typing
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		e.problem, e.typing = nil, strings.TrimSpace(msg.Text) != ""
		if e.search != nil && e.searchKey(msg) {
			return false
		}
		if name := msg.Keystroke(); name == "ctrl+_" || name == "ctrl+/" || name == "ctrl+shift+-" {
			e.takeBack()
			return false
		}
		entered = e.key(msg)
	case tea.PasteMsg:
		e.search, e.menu, e.typing = nil, nil, false
		e.replace(e.at, e.at, clean(msg.Content))
	case Edited:
		e.search, e.menu, e.problem, e.typing = nil, nil, msg.err, false
		if msg.err == nil {
			e.replace(0, len(e.text), msg.text)
		}
	}
	if e.text != before.text && (!e.typing || !wasTyping) {
		e.undo = append(e.undo[max(len(e.undo)-maxUndo, 0):], before)
	}
	return entered
}

func (e *Editor) takeBack() {
	if n := len(e.undo); n > 0 {
		e.buffer, e.undo, e.menu = e.undo[n-1], e.undo[:n-1], nil
	}
}

func (e *Editor) key(key tea.KeyPressMsg) (entered bool) {
	name := key.Keystroke()
	if name != "tab" && name != "shift+tab" {
		e.menu = nil
	}
	if key.Text != "" {
		e.replace(e.at, e.at, key.Text)
		return false
	}
	switch name {
	case "enter":
		if !strings.HasSuffix(e.text[:e.at], `\`) {
			return true
		}
		e.replace(e.at-1, e.at, "\n")
	case "alt+enter", "shift+enter", "ctrl+enter", "ctrl+j":
		e.replace(e.at, e.at, "\n")
	case "tab":
		e.tab(1)
	case "shift+tab":
		e.tab(-1)
	case "ctrl+r":
		e.search = &search{origin: e.recall.back}
	default:
		e.move(name)
		e.erase(name)
	}
	return false
}

func (e *Editor) move(key string) {
	switch key {
	case "left", "ctrl+b":
		e.at = e.left()
	case "right", "ctrl+f":
		e.at = e.right()
	case "alt+b", "alt+left", "ctrl+left":
		e.at = e.wordLeft(alphanumeric)
	case "alt+f", "alt+right", "ctrl+right":
		e.at = e.wordRight()
	case "home", "ctrl+a":
		e.at = e.lineStart()
	case "end", "ctrl+e":
		e.at = e.lineEnd()
	case "ctrl+home", "alt+<":
		e.at = 0
	case "ctrl+end", "alt+>":
		e.at = len(e.text)
	case "up", "ctrl+p":
		e.vertical(-1)
	case "down", "ctrl+n":
		e.vertical(1)
	}
}

func (e *Editor) erase(key string) {
	switch key {
	case "backspace", "shift+backspace", "ctrl+h":
		e.replace(e.left(), e.at, "")
	case "delete", "ctrl+d":
		e.replace(e.at, e.right(), "")
	case "ctrl+w":
		e.kill(e.wordLeft(notSpace), e.at)
	case "alt+backspace", "ctrl+backspace":
		e.kill(e.wordLeft(alphanumeric), e.at)
	case "alt+d":
		e.kill(e.at, e.wordRight())
	case "ctrl+u":
		e.kill(min(e.lineStart(), e.left()), e.at)
	case "ctrl+k":
		e.kill(e.at, max(e.lineEnd(), e.right()))
	case "ctrl+c":
		e.kill(0, len(e.text))
		if e.recall.back > 0 {
			e.goTo(0)
			e.recall = recall{}
		}
	case "ctrl+y":
		e.replace(e.at, e.at, e.killed)
	case "ctrl+t":
		e.transpose()
	}
}

func (e *Editor) kill(from, to int) {
	if from < to {
		e.killed = e.text[from:to]
		e.replace(from, to, "")
	}
}

func (e *Editor) transpose() {
	middle := e.buffer
	if middle.at == middle.lineEnd() {
		middle.at = middle.left()
	}
	if from, to := middle.left(), middle.right(); from < middle.at {
		e.replace(from, to, e.text[middle.at:to]+e.text[from:middle.at])
	}
}

// View returns at most that many rows, and the cursor's place among them.
func (e *Editor) View(theme render.Theme, width, rows int) (lines []string, cursor *tea.Cursor) {
	// The last column is for the cursor.
	e.width = max(width-len(Prompt)-1, 2)
	below := e.below(theme, rows/2)
	l := e.layout(e.width)
	shown := min(len(l.rows), max(rows-len(below), 1))
	first := min(max(l.row-shown/2, 0), len(l.rows)-shown)
	for y := first; y < first+shown; y++ {
		margin := "  "
		switch {
		case y == 0:
			margin = theme.Paint(render.Bold.With(render.Cyan), Prompt)
		case y == first:
			margin = theme.Paint(render.Dim, "↑ ")
		case y == first+shown-1 && y < len(l.rows)-1:
			margin = theme.Paint(render.Dim, "↓ ")
		}
		lines = append(lines, margin+l.text(y))
	}
	for _, line := range below {
		lines = append(lines, render.Cut(line, width-1))
	}
	return lines, Cursor(len(Prompt)+l.column, l.row-first)
}

// Cursor returns a cursor that keeps the shape which the user has chosen. tea.NewCursor would leave a blinking block.
func Cursor(x, y int) *tea.Cursor {
	return &tea.Cursor{Position: tea.Position{X: x, Y: y}, Shape: tea.CursorBlock - 1}
}

func (e *Editor) below(theme render.Theme, rows int) []string {
	switch {
	case rows < 1:
		return nil
	case e.problem != nil:
		lines := render.Wrap(strings.ReplaceAll(theme.Paint(render.Red, e.problem.Error()), "\n", " "), e.width)
		return lines[:min(len(lines), rows)]
	case e.search != nil && e.search.failed:
		return theme.Lines(render.Red, fmt.Sprintf("  search: %s (no match)", e.search.query))
	case e.search != nil:
		return theme.Lines(render.Yellow, "  search: "+e.search.query)
	case e.menu != nil:
		return e.menu.view(theme, rows)
	}
	return nil
}

// Echo returns the lines that stand for an entered text in the scrollback.
func Echo(theme render.Theme, text string) []string {
	return render.Indent(theme.Lines(render.Bold, text), theme.Paint(render.Bold.With(render.Cyan), Prompt), "  ")
}

// clean gives a text the line ends of Unix. Terminals paste a carriage return for each.
func clean(text string) string {
	return strings.ToValidUTF8(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\ufffd")
}
