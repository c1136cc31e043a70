package render

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const tabStop = 8

// Width counts the cells that a painted line without tabs takes.
func Width(line string) int { return ansi.StringWidthWc(line) }

// Cut shortens a painted line to one row.
func Cut(line string, width int) string { return ansi.TruncateWc(ExpandTabs(line), width, "…") }

// ExpandTabs replaces the tabs of a painted line by spaces.
func ExpandTabs(line string) string {
	var out strings.Builder
	for used := 0; ; {
		before, after, found := strings.Cut(line, "\t")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		used += Width(before)
		gap := tabStop - used%tabStop
		out.WriteString(strings.Repeat(" ", gap))
		line, used = after, used+gap
	}
}

// Rows breaks a painted line where a terminal of that width would.
func Rows(line string, width int) []string {
	return carryStyles(strings.Split(ansi.HardwrapWc(ExpandTabs(line), max(width, 2), true), "\n"))
}

// Wrap breaks a painted line at spaces. A word that is wider than a row stays whole, so that a URL can be copied.
func Wrap(line string, width int) []string {
	var rows []string
	row, used := "", 0
	for i, word := range strings.Split(line, " ") {
		size := Width(word)
		switch {
		case i == 0:
			row, used = word, size
		case used > 0 && size > 0 && used+1+size > width:
			rows, row, used = append(rows, strings.TrimRight(row, " ")), word, size
		default:
			row, used = row+" "+word, used+1+size
		}
	}
	return carryStyles(append(rows, row))
}

// carryStyles ends a style with its row, and starts it again on the next. Paint never nests styles.
func carryStyles(rows []string) []string {
	open := ""
	for i, row := range rows {
		row, open = open+row, ""
		if at := strings.LastIndex(row, "\x1b["); at >= 0 && !strings.HasPrefix(row[at:], reset) {
			open = row[at : at+strings.IndexByte(row[at:], 'm')+1]
			row += reset
		}
		rows[i] = row
	}
	return rows
}

// Indent puts first before the first line, and rest before each other that is not empty.
func Indent(lines []string, first, rest string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		switch {
		case i == 0:
			out[i] = first + line
		case line == "":
			out[i] = strings.TrimRight(rest, " ")
		default:
			out[i] = rest + line
		}
	}
	return out
}
