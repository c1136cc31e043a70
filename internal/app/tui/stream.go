package tui

import (
	"io"
	"os"
	"slices"
	"unicode/utf8"
)

// Stream passes a command's output on: unchanged to a pipe or a file, and with control characters escaped to a
// terminal.
type Stream struct {
	w        io.Writer
	terminal bool
	// held is the start of a character or of "\r\n", whose rest has not come yet.
	held    []byte
	midLine bool
}

// NewStream returns a Stream that writes to file.
func NewStream(file *os.File) *Stream {
	return &Stream{w: file, terminal: IsTerminal(file)}
}

func (s *Stream) Write(p []byte) (int, error) {
	if !s.terminal || len(p) == 0 {
		return s.w.Write(p)
	}
	text, whole := slices.Concat(s.held, p), 0
	for utf8.FullRune(text[whole:]) && string(text[whole:min(whole+2, len(text))]) != "\r" {
		_, size := utf8.DecodeRune(text[whole:])
		whole += size
	}
	s.held, s.midLine = text[whole:], p[len(p)-1] != '\n'
	_, err := io.WriteString(s.w, Safe(string(text[:whole])))
	return len(p), err
}

// EndLine lets what follows at a terminal start on a line of its own.
func (s *Stream) EndLine() {
	if s.midLine {
		_, _ = s.Write([]byte("\n"))
	}
}
