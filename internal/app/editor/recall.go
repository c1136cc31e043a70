package editor

import (
	"strings"

	tea "charm.land/bubbletea/v2"
)

// recall is the editor's place in its history.
type recall struct {
	// back counts the entries from the newest, and is 0 for the new text.
	back int
	// edited holds the texts that were left for other entries, by back.
	edited map[int]string
}

// entry returns what the history holds at a place, as it was last left.
func (e *Editor) entry(back int) string {
	if text, found := e.recall.edited[back]; found || back == 0 {
		return text
	}
	return e.history.entries[len(e.history.entries)-back]
}

func (e *Editor) goTo(back int) {
	if back < 0 || back > len(e.history.entries) {
		return
	}
	if e.recall.edited == nil {
		e.recall.edited = map[int]string{}
	}
	e.recall.edited[e.recall.back] = e.text
	text := e.entry(back)
	e.buffer, e.recall.back = buffer{text, len(text)}, back
}

// vertical moves up or down by a row or, from the text's edge, by an entry of the history. An entry that was just
// recalled is passed in one step, however many rows it has.
func (e *Editor) vertical(step int) {
	l := e.layout(e.width)
	passing := e.recall.back > 0 && e.at == len(e.text) && e.text == e.entry(e.recall.back)
	if row := l.row + step; row >= 0 && row < len(l.rows) && !passing {
		e.at = l.offsetIn(row)
		return
	}
	e.goTo(e.recall.back - step)
}

// search is the state of Ctrl-R.
type search struct {
	query  string
	failed bool
	// origin is the place in the history at which it began.
	origin int
}

// find shows the newest entry that holds the query, from a place on. It passes over those that are skip.
func (e *Editor) find(from int, skip string) {
	query := strings.ToLower(e.search.query)
	for back := max(from, 1); back <= len(e.history.entries); back++ {
		entry := e.entry(back)
		if entry != skip && strings.Contains(strings.ToLower(entry), query) {
			e.goTo(back)
			e.search.failed = false
			return
		}
	}
	e.search.failed = true
}

// searchKey reports whether the key belonged to the search. Any other key accepts the match, and then acts on it.
func (e *Editor) searchKey(key tea.KeyPressMsg) bool {
	switch name := key.Keystroke(); {
	case key.Text != "":
		e.search.query += key.Text
		e.find(e.recall.back, "")
	case name == "backspace", name == "ctrl+h":
		query := buffer{e.search.query, len(e.search.query)}
		e.search.query = query.text[:query.left()]
		e.find(1, "")
	case name == "ctrl+r":
		e.find(e.recall.back+1, e.text)
	case name == "esc", name == "ctrl+g", name == "ctrl+c":
		e.goTo(e.search.origin)
		e.search = nil
	default:
		e.search = nil
		return name == "tab"
	}
	return true
}
