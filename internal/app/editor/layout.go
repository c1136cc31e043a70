package editor

import (
	"strings"

	"github.com/clipperhouse/uax29/v2/graphemes"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/app/render"
)

const (
	tabWidth = 4
	// nearby is more bytes before or after the cursor than a window shows. The rest of a long paste is not laid out.
	nearby = 16 << 10
)

// glyph is a character as it is shown. Each line ends with an empty one, on which the cursor can stand.
type glyph struct {
	offset, column int
	shown          string
}

// layout is a buffer broken into rows.
type layout struct {
	rows        [][]glyph
	row, column int
}

func (b buffer) layout(width int) layout {
	from, to := runeStart(b.text, b.at-nearby), runeStart(b.text, b.at+nearby)
	if n := strings.IndexByte(b.text[from:b.at], '\n'); from > 0 && n >= 0 {
		from += n + 1
	}
	var l layout
	for line := range strings.SplitSeq(b.text[from:to], "\n") {
		l.rows = append(l.rows, breakLine(line, from, width)...)
		from += len(line) + 1
	}
	for y, row := range l.rows {
		for _, g := range row {
			if g.offset <= b.at {
				l.row, l.column = y, g.column
			}
		}
	}
	return l
}

// breakLine wraps after a space where there is one. offset is that of the line in its buffer.
func breakLine(line string, offset, width int) (rows [][]glyph) {
	var row []glyph
	column, wordStart := 0, 0
	add := func(shown string, size int) {
		for column+size > width && len(row) > 0 {
			if wordStart == 0 {
				wordStart = len(row)
			}
			rows, row, column, wordStart = append(rows, row[:wordStart:wordStart]), row[wordStart:], 0, 0
			for i := range row {
				row[i].column = column
				column += render.Width(row[i].shown)
			}
		}
		row, column = append(row, glyph{offset, column, shown}), column+size
	}
	for characters := graphemes.FromString(line); characters.Next(); offset += len(characters.Value()) {
		shown, size := show(characters.Value())
		add(shown, size)
		if shown == " " {
			wordStart = len(row)
		}
	}
	add("", 0)
	return append(rows, row)
}

// show returns what stands for a character, and its width.
func show(character string) (string, int) {
	switch {
	case character == "\t":
		return strings.Repeat(" ", tabWidth), tabWidth
	case len(character) == 1 && character >= " " && character <= "~":
		return character, 1
	}
	shown := format.Safe(character)
	return shown, render.Width(shown)
}

// offsetIn returns where the cursor goes when it moves to another row.
func (l layout) offsetIn(row int) (offset int) {
	for _, g := range l.rows[row] {
		if g.column <= l.column {
			offset = g.offset
		}
	}
	return offset
}

func (l layout) text(row int) string {
	var out strings.Builder
	for _, g := range l.rows[row] {
		out.WriteString(g.shown)
	}
	return out.String()
}
