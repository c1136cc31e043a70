package cli

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxLabel is the widest label that shares a line with its text. A wider column would leave the texts too little room.
const maxLabel = 24

// helpPage lays out blocks of text for a given width, with an empty line between them.
type helpPage struct {
	width  int
	blocks []string
}

// helpRow is a command or a flag, with the words that explain it.
type helpRow struct {
	label string
	words []string
}

func (p *helpPage) String() string { return strings.Join(p.blocks, "\n\n") + "\n" }

// prose fills each paragraph to the width. Indented lines, which end a paragraph, stay as they are.
func (p *helpPage) prose(text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		sentences, _, _ := strings.Cut(paragraph, "\n ")
		filled := strings.Join(fill(strings.Fields(sentences), p.width), "\n")
		p.blocks = append(p.blocks, filled+paragraph[len(sentences):])
	}
}

// table adds rows below a heading, or nothing if there are none.
func (p *helpPage) table(heading string, rows []helpRow) {
	if len(rows) == 0 {
		return
	}
	column := 0
	for _, row := range rows {
		if len(row.label) <= maxLabel {
			column = max(column, len(row.label))
		}
	}
	indent := strings.Repeat(" ", len("  ")+column+len("  "))
	lines := []string{heading + ":"}
	for _, row := range rows {
		text := strings.Join(fill(row.words, p.width-len(indent)), "\n"+indent)
		if len(row.label) > column {
			lines = append(lines, "  "+row.label, indent+text)
		} else {
			lines = append(lines, fmt.Sprintf("  %-*s  %s", column, row.label, text))
		}
	}
	p.blocks = append(p.blocks, strings.Join(lines, "\n"))
}

// fill joins words into lines that are no wider than width, unless a single word is.
func fill(words []string, width int) (lines []string) {
	for _, word := range words {
		last := len(lines) - 1
		if last >= 0 && utf8.RuneCountInString(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
