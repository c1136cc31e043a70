package render

import "strings"

// Diff colours a unified diff.
func (t Theme) Diff(patch string) []string {
	var lines []string
	inHunk := false
	for line := range strings.Lines(patch) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		style := Normal
		switch {
		case strings.HasPrefix(line, "diff "):
			style, inHunk = Bold, false
		case strings.HasPrefix(line, "@@"):
			style, inHunk = Cyan, true
		case !inHunk && (strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")):
			style = Bold
		case strings.HasPrefix(line, "+"):
			style = Green
		case strings.HasPrefix(line, "-"):
			style = Red
		}
		lines = append(lines, t.Paint(style, line))
	}
	return lines
}
