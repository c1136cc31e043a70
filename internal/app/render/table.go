package render

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	extast "github.com/yuin/goldmark/v2/extension/ast"
)

const (
	columnGap = "  "
	minColumn = 6
)

type cell struct {
	text  string
	right bool
}

// table aligns the columns, and wraps the widest ones until it fits.
func (d document) table(table ast.Node, width int) []string {
	rows := d.cells(table, nil)
	widths := columnWidths(rows, width)
	var lines []string
	for i, row := range rows {
		lines = append(lines, tableRow(row, widths)...)
		if i == 0 {
			rules := make([]string, len(widths))
			for column, size := range widths {
				rules[column] = strings.Repeat("─", size)
			}
			lines = append(lines, d.Paint(Dim, strings.Join(rules, columnGap)))
		}
	}
	return lines
}

// cells appends the rows below a node. The first is the header.
func (d document) cells(parent ast.Node, rows [][]cell) [][]cell {
	style := Normal
	if len(rows) == 0 {
		style = Bold
	}
	var row []cell
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if c, isCell := n.(*extast.TableCell); isCell {
			text := strings.ReplaceAll(ExpandTabs(d.inlines(c, style)), "\n", " ")
			row = append(row, cell{text, c.Alignment == extast.AlignRight})
		} else {
			rows = d.cells(n, rows)
		}
	}
	if row != nil {
		rows = append(rows, row)
	}
	return rows
}

func columnWidths(rows [][]cell, width int) []int {
	var widths []int
	total := -len(columnGap)
	for _, row := range rows {
		for column, c := range row {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			widths[column] = max(widths[column], min(Width(c.text), width))
		}
	}
	for _, size := range widths {
		total += size + len(columnGap)
	}
	for ; total > width && slices.Max(widths) > minColumn; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

func tableRow(row []cell, widths []int) []string {
	wrapped, height := make([][]string, len(row)), 0
	for column, c := range row {
		for _, line := range Wrap(c.text, widths[column]) {
			wrapped[column] = append(wrapped[column], Rows(line, widths[column])...)
		}
		height = max(height, len(wrapped[column]))
	}
	lines := make([]string, height)
	for y := range lines {
		parts := make([]string, len(row))
		for column, c := range row {
			if y < len(wrapped[column]) {
				parts[column] = wrapped[column][y]
			}
			padding := strings.Repeat(" ", max(widths[column]-Width(parts[column]), 0))
			if c.right {
				parts[column] = padding + parts[column]
			} else {
				parts[column] += padding
			}
		}
		lines[y] = strings.TrimRight(strings.Join(parts, columnGap), " ")
	}
	return lines
}
