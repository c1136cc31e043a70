package taskfile

import (
	"fmt"
	"slices"
	"strings"
)

const (
	separators = ",;\t|"
	// maxTitleRows bounds the search for the header.
	maxTitleRows = 20
)

// header is a row that may name a table's columns.
type header struct {
	cells []string
	line  int
	// rows reads on from the row after it.
	rows cellReader
	// known is how many of the wanted names it has.
	known int
	// above is how many cells are filled in the fullest row above it.
	above int
}

func (l *list) readTable(text string) error {
	head, err := l.findHeader(text)
	if err != nil || head.cells == nil {
		return err
	}
	t, err := l.compile(head.cells)
	if err != nil {
		return err
	}
	indexes, err := l.locate(t, head.cells, "column", isHeading)
	if err != nil {
		if head.known == 0 {
			err = fmt.Errorf("%w (if this row is no header, add one, or give --format lines)", err)
		}
		return fmt.Errorf("line %d: %w", head.line, err)
	}
	if head.above >= max(2, filled(head.cells)) {
		return fmt.Errorf(
			"line %d looks like the header, but a row above it is as wide; make the header the first row", head.line)
	}
	if l.Format == "" && isSentence(lineOf(text, head.line), head.rows.separator) {
		return ambiguous(head.line, "reads like a sentence, not like a header")
	}
	columns := head.cells[:width(head.cells)]
	for {
		cells, line, err := head.rows.next()
		switch {
		case err != nil:
		case cells == nil:
			return nil
		case slices.Equal(cells[:width(cells)], columns):
			// Files that were joined repeat their header.
		case width(cells) > len(columns):
			err = fmt.Errorf("the row has %d cells and the header on line %d has %d; "+
				"put quotes around a cell that holds %q, or name every column",
				width(cells), head.line, len(columns), head.rows.separator)
		case len(cells) < len(columns):
			err = fmt.Errorf("the row has %d of the %d cells of the header on line %d; "+
				"add a %q for each missing cell, or remove the row if it is a note",
				len(cells), len(columns), head.line, head.rows.separator)
		default:
			values := map[string]string{}
			for name, at := range indexes {
				values[name] = cells[at]
			}
			err = l.add(t, values)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

// findHeader returns the row that has most of the columns that the tasks need, under the separator that gives it most
// cells. The rows above it are titles. Without such a row it returns the likeliest, for the message.
func (l *list) findHeader(text string) (best header, err error) {
	tried, line := separators, 1
	first, rest, _ := strings.Cut(text, "\n")
	if named, ok := strings.CutPrefix(strings.ToLower(strings.TrimLeft(first, `"`)), "sep="); ok && named != "" {
		tried, text, line = named[:1], rest, 2
	}
	for _, separator := range []byte(tried) {
		rows := cellReader{rest: text, separator: separator, line: line}
		above := 0
		for range maxTitleRows {
			cells, at, rowErr := rows.next()
			if rowErr != nil && err == nil {
				err = fmt.Errorf("line %d: %w", at, rowErr)
			}
			if cells == nil {
				break
			}
			if h := (header{cells, at, rows, l.known(cells), above}); best.cells == nil || h.beats(best) {
				best = h
			}
			above = max(above, filled(cells))
		}
	}
	if best.cells != nil {
		return best, nil
	}
	return best, err
}

func (h header) beats(other header) bool {
	switch {
	case h.known != other.known:
		return h.known > other.known
	case h.line == other.line:
		return len(h.cells) > len(other.cells)
	case filled(other.cells) == 1 && filled(h.cells) > 1 && (h.known > 0 || h.rows.separator == other.rows.separator):
		// A title may well be the name of a column.
		return true
	}
	return h.line < other.line && filled(h.cells) >= min(2, filled(other.cells))
}

// known counts the placeholders of the templates that a row would give a column.
func (l *list) known(cells []string) (n int) {
	folded := make([]string, len(cells))
	for i, cell := range cells {
		folded[i] = fold(cell)
	}
	for _, p := range l.scan(cells).placeholders() {
		name := fold(p.name)
		if name == "" {
			name = l.taskColumn
		}
		if slices.Contains(folded, name) {
			n++
		}
	}
	return n
}

// isHeading reports whether the first row of a table of one column is surely its header, and not a task that would
// be lost.
func isHeading(name string) bool {
	const headings = "task command prompt file filename path folder directory dir name id item value url package module"
	return among(strings.TrimSuffix(name, "s"), headings)
}
