// Package render lays out Markdown and diffs for a terminal. Whatever text it is given, the only escape sequences in
// its results are its own colours, and no colour lasts beyond the end of a line.
package render

import (
	"os"
	"strings"

	"github.com/nestbox/nestbox/internal/app/format"
)

// Style is the terminal's code for a look.
type Style string

// The styles. The colours are among the basic eight, which follow the user's palette.
const (
	Normal    Style = ""
	Bold      Style = "1"
	Dim       Style = "2"
	Italic    Style = "3"
	Underline Style = "4"
	Struck    Style = "9"
	Red       Style = "31"
	Green     Style = "32"
	Yellow    Style = "33"
	Cyan      Style = "36"
)

// With combines two styles.
func (s Style) With(other Style) Style {
	if s == Normal || other == Normal {
		return s + other
	}
	return s + ";" + other
}

// Theme says whether styles are used. The zero value uses none.
type Theme struct{ Colour bool }

// UserTheme follows the environment variables NO_COLOR and TERM.
func UserTheme() Theme {
	kind := os.Getenv("TERM")
	return Theme{Colour: os.Getenv("NO_COLOR") == "" && kind != "" && kind != "dumb"}
}

const reset = "\x1b[m"

// Paint escapes a text and gives each of its lines the style.
func (t Theme) Paint(style Style, text string) string {
	text = format.Safe(text)
	if !t.Colour || style == Normal {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = "\x1b[" + string(style) + "m" + line + reset
		}
	}
	return strings.Join(lines, "\n")
}

// Lines is Paint, split into lines. An empty text has none.
func (t Theme) Lines(style Style, text string) []string {
	text = strings.TrimRight(text, "\r\n")
	if text == "" {
		return nil
	}
	return strings.Split(t.Paint(style, text), "\n")
}
