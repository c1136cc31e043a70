package tui

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/peterh/liner"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// Prompt reads the lines of a conversation from stdin: at a terminal, with editing and history.
type Prompt struct {
	plain *bufio.Reader

	editor *liner.State
	// Between lines the terminal is back in the mode that it had.
	normal, editing liner.ModeApplier
	historyFile     string
}

// NewPrompt returns a Prompt that keeps its history in the given file. Close it to restore the terminal.
func NewPrompt(historyFile string) *Prompt {
	p := &Prompt{plain: bufio.NewReader(os.Stdin), historyFile: historyFile}
	var err error
	if p.normal, err = liner.TerminalMode(); err != nil || !IsTerminal(os.Stdout) {
		return p
	}
	p.editor = liner.NewLiner()
	p.editor.SetCtrlCAborts(true)
	p.editor.SetMultiLineMode(true)
	if p.editing, err = liner.TerminalMode(); err != nil {
		p.editing = p.normal
	}
	_ = p.normal.ApplyMode()
	// History is a convenience: a conversation works without it.
	if file, err := os.Open(historyFile); err == nil {
		_, _ = p.editor.ReadHistory(file)
		_ = file.Close()
	}
	return p
}

// Read returns the next line, io.EOF at Ctrl-D, or the cause of ctx. After an error, only Close may be called.
func (p *Prompt) Read(ctx context.Context) (string, error) {
	type input struct {
		line string
		err  error
	}
	if p.editor != nil {
		_ = p.editing.ApplyMode()
		defer func() { _ = p.normal.ApplyMode() }()
	}
	read := make(chan input, 1)
	go func() {
		line, err := p.read()
		read <- input{strings.TrimSpace(line), err}
	}()
	select {
	case in := <-read:
		return in.line, in.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (p *Prompt) read() (string, error) {
	if p.editor == nil {
		if IsTerminal(os.Stdin) {
			_, _ = io.WriteString(os.Stderr, "> ")
		}
		line, err := textfile.ReadLine(p.plain, prompt.MaxTask)
		if len(line) > 0 {
			return string(line), nil
		}
		return "", err
	}
	line, err := p.editor.Prompt("> ")
	switch {
	case errors.Is(err, liner.ErrPromptAborted):
		return "", nil
	case errors.Is(err, liner.ErrNotTerminalOutput):
		// A terminal that reports no width.
		_ = p.editor.Close()
		p.plain, p.editor = bufio.NewReader(os.Stdin), nil
		return p.read()
	}
	return line, err
}

// Remember adds a line to the history, if it was typed at a terminal.
func (p *Prompt) Remember(line string) {
	if p.editor == nil {
		return
	}
	p.editor.AppendHistory(line)
	// The editor stops reading a history file at a line over 4 KiB.
	if len(line) >= 4000 {
		return
	}
	if file, err := os.OpenFile(p.historyFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = file.WriteString(line + "\n")
		_ = file.Close()
	}
}

// Close restores the terminal.
func (p *Prompt) Close() {
	if p.editor != nil {
		_ = p.editor.Close()
	}
}
