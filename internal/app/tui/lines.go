package tui

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// Lines reads the lines of a conversation from stdin, without an editor.
type Lines struct{ stdin *bufio.Reader }

// NewLines returns a Lines.
func NewLines() Lines { return Lines{bufio.NewReader(os.Stdin)} }

// Read returns the next line, io.EOF at the end, or the cause of ctx. It must not be called again after an error.
func (l Lines) Read(ctx context.Context) (string, error) {
	if IsTerminal(os.Stdin) {
		_, _ = io.WriteString(os.Stderr, "> ")
	}
	type input struct {
		line []byte
		err  error
	}
	read := make(chan input, 1)
	go func() {
		line, err := textfile.ReadLine(l.stdin, prompt.MaxTask)
		read <- input{line, err}
	}()
	select {
	case in := <-read:
		if len(in.line) > 0 {
			return strings.TrimSpace(string(in.line)), nil
		}
		return "", in.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
