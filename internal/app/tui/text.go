// Package tui is the terminal interface: lines of progress and a live tree of agents, both drawn from the journal's
// events, and questions to the user.
package tui

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/nestbox/nestbox/internal/app/format"
)

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// RawLines returns a writer whose lines start at the left even while w is a terminal in raw mode.
func RawLines(w io.Writer) io.Writer {
	if !IsTerminal(w) {
		return w
	}
	return rawLines{w}
}

type rawLines struct{ terminal io.Writer }

func (r rawLines) Write(p []byte) (int, error) {
	if _, err := r.terminal.Write(bytes.ReplaceAll(p, []byte("\n"), []byte("\r\n"))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Safe shows as text whatever a terminal would obey. Newlines and tabs stay.
func Safe(text string) string { return format.Safe(text) }

// SafeJSON returns a writer of whole JSON lines that, at a terminal, escapes the control characters which JSON may
// leave as they are.
func SafeJSON(w io.Writer) io.Writer {
	if !IsTerminal(w) {
		return w
	}
	return safeJSON{w}
}

type safeJSON struct{ terminal io.Writer }

func (s safeJSON) Write(p []byte) (int, error) {
	var out []byte
	for _, r := range string(p) {
		if r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	_, err := s.terminal.Write(out)
	return len(p), err
}

// excerpt returns the first lines of a text, each cut to width characters, and a count of the rest.
func excerpt(text string, lines, width int) []string {
	text = strings.Trim(text, "\n")
	var out []string
	for line := range strings.Lines(text) {
		if len(out) == lines {
			return append(out, "… "+format.Plural(strings.Count(text, "\n")+1-lines, "more line"))
		}
		out = append(out, shorten(strings.TrimRight(line, "\r\n"), width))
	}
	return out
}

func shorten(line string, width int) string {
	if utf8.RuneCountInString(line) <= width {
		return line
	}
	return string([]rune(line)[:width-1]) + "…"
}

func oneLine(text string, width int) string {
	return shorten(strings.Join(strings.Fields(text[:min(len(text), 8*width)]), " "), width)
}
