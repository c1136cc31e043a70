// Package plaintext turns output that was meant for a terminal into the text that would stay on the screen.
package plaintext

import (
	"bytes"
	"io"
	"unicode/utf8"
)

const (
	// window is how many bytes are held back, since they may yet be overwritten.
	window = 32 << 10
	// maxRows is how far up the cursor can go.
	maxRows = 100
)

// Writer drops escape sequences, and the lines that a carriage return or a move of the cursor has overwritten, such as
// the frames of a progress bar. It leaves other bytes as they are, CRLF too, and its memory is bounded. Where the
// writes cut the stream makes no difference.
type Writer struct {
	to     io.Writer
	escape escape
	// held is the text that has not been passed on, up to the end of the cursor's line. below holds the lines under the
	// cursor, the nearest last.
	held  []byte
	below [][]byte
	// rewound is set while the cursor is at the start of its line, which the next text replaces. returned is set if a
	// carriage return has put it there.
	rewound, returned bool
	overwritten       int
}

// NewWriter returns a Writer to w. Flush it at the stream's end.
func NewWriter(w io.Writer) *Writer { return &Writer{to: w} }

// Overwritten counts the lines that have been dropped.
func (w *Writer) Overwritten() int { return w.overwritten }

func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		rest = rest[w.take(rest):]
		if len(w.held) >= 2*window {
			_, err := w.to.Write(w.held[:window])
			w.held = w.held[:copy(w.held, w.held[window:])]
			if err != nil {
				return len(p) - len(rest), err
			}
		}
	}
	return len(p), nil
}

// Flush passes on what was held back.
func (w *Writer) Flush() error {
	w.down(len(w.below))
	_, err := w.to.Write(w.held)
	w.held = nil
	return err
}

// take interprets the beginning of p, and returns how many bytes that was.
func (w *Writer) take(p []byte) int {
	if command, taken := w.escape.take(p[0]); taken {
		w.obey(command)
		return 1
	}
	switch p[0] {
	case '\r':
		w.rewound, w.returned = true, true
	case '\b':
		w.back(1)
	case '\n':
		w.newLine()
	default:
		p = p[:min(len(p), max(2*window-len(w.held), 1))]
		return w.text(p)
	}
	return 1
}

// text adds p up to its first control character, and returns how many bytes that was.
func (w *Writer) text(p []byte) int {
	if w.rewound {
		w.dropLine()
	}
	w.rewound, w.returned = false, false
	size := len(p)
	for i, b := range p {
		if b <= esc && (b == esc || b == '\r' || b == '\b' || b == '\n' && len(w.below) > 0) {
			size = i
			break
		}
	}
	w.held = append(w.held, p[:size]...)
	return size
}

func (w *Writer) obey(c command) {
	count := max(c.number, 1)
	switch c.final {
	case 'A', 'F':
		w.up(count)
	case 'B', 'E':
		w.down(count)
	case 'D':
		w.back(count)
	case 'G':
		w.rewound = w.rewound || count == 1
	case 'J':
		if c.number == 0 {
			w.overwritten += len(w.below)
			w.below = nil
		}
		fallthrough
	case 'K':
		if w.rewound || c.final == 'K' && c.number > 0 {
			w.dropLine()
		}
	}
}

func (w *Writer) lineStart() int { return bytes.LastIndexByte(w.held, '\n') + 1 }

func (w *Writer) dropLine() {
	start := w.lineStart()
	if len(bytes.TrimSpace(w.held[start:])) > 0 {
		w.overwritten++
	}
	w.held, w.returned = w.held[:start], false
}

func (w *Writer) newLine() {
	if len(w.below) > 0 {
		w.down(1)
		return
	}
	if w.returned {
		w.held = append(w.held, '\r')
	}
	w.held, w.rewound, w.returned = append(w.held, '\n'), false, false
}

// back moves the cursor left, which is done to write over what it passes.
func (w *Writer) back(count int) {
	end := len(w.held)
	for ; count > 0 && end > 0 && w.held[end-1] != '\n'; count-- {
		_, size := utf8.DecodeLastRune(w.held[:end])
		end -= size
	}
	if end == 0 || w.held[end-1] == '\n' {
		w.rewound = true
	} else if !w.rewound {
		w.held = w.held[:end]
	}
}

func (w *Writer) up(count int) {
	for ; count > 0 && len(w.below) < maxRows; count-- {
		start := w.lineStart()
		if start == 0 {
			break
		}
		w.below, w.held = append(w.below, bytes.Clone(w.held[start:])), w.held[:start-1]
	}
	w.rewound, w.returned = true, false
}

func (w *Writer) down(count int) {
	for ; count > 0 && len(w.below) > 0; count-- {
		last := len(w.below) - 1
		w.held, w.below = append(append(w.held, '\n'), w.below[last]...), w.below[:last]
		w.rewound, w.returned = true, false
	}
}
