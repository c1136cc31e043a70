package taskfile

import (
	"errors"
	"strings"
)

// maxColumns is the width of Excel's sheets.
const maxColumns = 16384

var (
	errTooWide    = errors.New("the row has more than 16,384 columns; keep those that the tasks need")
	errOpenQuote  = errors.New(`a cell opens a quote that is never closed; close it, and write a quote inside it as ""`)
	errAfterQuote = errors.New(
		`a cell goes on after its closing quote; put the whole cell in quotes, and write a quote inside it as ""`)
)

// cellReader splits a table into rows. encoding/csv will not do: it either refuses the quotes in a cell such as
// `grep "a b" c`, or lets a quote that is never closed swallow the rows after it.
type cellReader struct {
	rest      string
	separator byte
	// line is the number of the line that rest starts in.
	line int
}

// next returns the next row that is not empty and the line it starts on, or no cells at the end. Cells are trimmed
// unless they are quoted.
func (r *cellReader) next() (cells []string, line int, err error) {
	for r.rest != "" {
		cells, line = cells[:0], r.line
		for more := true; more; {
			var cell string
			if cell, more, err = r.cell(); err != nil {
				return nil, line, err
			}
			cells = append(cells, cell)
			if len(cells) > maxColumns {
				return nil, line, errTooWide
			}
		}
		if filled(cells) > 0 {
			return cells, line, nil
		}
	}
	return nil, r.line, nil
}

// cell reads a cell and what ends it, and reports whether its row has more.
func (r *cellReader) cell() (cell string, more bool, err error) {
	quoted, isQuoted := strings.CutPrefix(strings.TrimLeft(r.rest, " "), `"`)
	if isQuoted {
		end := 0
		for {
			i := strings.IndexByte(quoted[end:], '"')
			if i < 0 {
				return "", false, errOpenQuote
			}
			end += i
			if !strings.HasPrefix(quoted[end:], `""`) {
				break
			}
			end += 2
		}
		cell, r.rest = strings.ReplaceAll(quoted[:end], `""`, `"`), quoted[end+1:]
		r.line += strings.Count(cell, "\n")
	}
	end := 0
	for end < len(r.rest) && r.rest[end] != r.separator && r.rest[end] != '\n' {
		end++
	}
	bare := trim(r.rest[:end])
	if !isQuoted {
		cell = bare
	} else if bare != "" {
		return "", false, errAfterQuote
	}
	more = end < len(r.rest) && r.rest[end] == r.separator
	if !more {
		r.line++
	}
	r.rest = r.rest[min(end+1, len(r.rest)):]
	return cell, more, nil
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if trim(cell) != "" {
			n++
		}
	}
	return n
}

// width returns the number of cells up to the last that is filled.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && trim(cells[n-1]) == "" {
		n--
	}
	return n
}
