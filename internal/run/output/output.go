// Package output turns what a command prints into what a model reads of it, and saves the whole of it in the sandbox
// when that is too long.
package output

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/base/plaintext"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/truncate"
)

const (
	// MaxShown is how many characters of a command's output the model gets.
	MaxShown = 50_000
	// savedEnd is how many bytes are saved of each end of the output.
	savedEnd = 4 << 20
)

// Capture is the io.Writer of a command's output. It keeps plain text.
type Capture struct {
	// mu is for the write that can outlast a command which was cut off.
	mu       sync.Mutex
	plain    *plaintext.Writer
	redacted *redact.Writer
	shown    *truncate.Buffer
	saved    ends
	ended    bool
}

// NewCapture returns an empty Capture. It redacts a secret that becomes whole only once the escape sequences inside it
// are gone, as when grep has coloured a part.
func NewCapture(redactor *redact.Redactor) *Capture {
	c := &Capture{shown: truncate.New(MaxShown)}
	c.redacted = redactor.Writer(io.MultiWriter(c.shown, &c.saved))
	c.plain = plaintext.NewWriter(c.redacted)
	return c
}

func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return len(p), nil
	}
	return c.plain.Write(p)
}

// Printed is a command's output.
type Printed struct {
	// Text is what the model reads, and Cut is set if that lacks the middle.
	Text string
	Cut  bool
	// Overwritten counts the lines that were dropped because others took their place on the screen.
	Overwritten int

	saved *ends
}

// End returns the output. If it did not reach its end, the last bytes are left out where they could begin a secret.
func (c *Capture) End(complete bool) Printed {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	// Writes to memory do not fail.
	_ = c.plain.Flush()
	if complete {
		_ = c.redacted.Flush()
	}
	return Printed{Text: c.shown.String(), Cut: c.shown.Cut(), Overwritten: c.plain.Overwritten(), saved: &c.saved}
}

// missingLines returns the first and the last line, counted from 1, of which a Text that is Cut lacks a part.
func (p Printed) missingLines() (first, last int) {
	text := []rune(p.Text)
	half := min(MaxShown, len(text)) / 2
	lineEnds := func(part []rune) int { return strings.Count(string(part), "\n") }
	all := bytes.Count(p.saved.head, []byte("\n")) + bytes.Count(p.saved.tail, []byte("\n"))
	return lineEnds(text[:half]) + 1, all - lineEnds(text[len(text)-half:]) + 1
}

// ends keeps the first and the last savedEnd bytes of a stream.
type ends struct {
	head []byte
	// tail is a ring once it is full, whose oldest byte is at next.
	tail    []byte
	next    int
	dropped int64
}

func (e *ends) Write(p []byte) (int, error) {
	rest := p
	for _, part := range []*[]byte{&e.head, &e.tail} {
		n := min(len(rest), savedEnd-len(*part))
		*part, rest = append(*part, rest[:n]...), rest[n:]
	}
	e.dropped += int64(len(rest))
	for len(rest) > 0 {
		n := copy(e.tail[e.next:], rest)
		e.next, rest = (e.next+n)%savedEnd, rest[n:]
	}
	return len(p), nil
}

func (e *ends) reader() io.Reader {
	var gap string
	if e.dropped > 0 {
		gap = fmt.Sprintf("\n[... %d bytes dropped ...]\n", e.dropped)
	}
	return io.MultiReader(bytes.NewReader(e.head), strings.NewReader(gap),
		bytes.NewReader(e.tail[e.next:]), bytes.NewReader(e.tail[:e.next]))
}
