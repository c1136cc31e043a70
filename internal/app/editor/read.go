package editor

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/app/render"
)

// Read lets the user type one text in an Editor with this history, and has the terminal only for that long. It returns
// io.EOF at Ctrl-D, and the cause of ctx when that ends.
func (h *History) Read(ctx context.Context) (string, error) {
	r := &reader{ctx: ctx, editor: New(h), theme: render.UserTheme()}
	program := tea.NewProgram(r, tea.WithOutput(os.Stderr), tea.WithoutSignalHandler())
	defer context.AfterFunc(ctx, func() { program.Send(tea.Quit()) })()
	if _, err := program.Run(); err != nil {
		return "", err
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if r.err != nil {
		return "", r.err
	}
	text := r.editor.Take()
	fmt.Fprintln(os.Stderr, strings.Join(Echo(r.theme, text), "\n"))
	return strings.TrimSpace(text), nil
}

type reader struct {
	ctx    context.Context
	editor *Editor
	bursts Bursts
	theme  render.Theme
	window tea.WindowSizeMsg
	done   bool
	err    error
}

func (r *reader) Init() tea.Cmd { return nil }

func (r *reader) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	msgs, cmd := r.bursts.Filter(msg)
	for _, msg := range msgs {
		cmd = tea.Batch(cmd, r.update(msg))
	}
	return r, cmd
}

func (r *reader) update(msg tea.Msg) tea.Cmd {
	if window, resized := msg.(tea.WindowSizeMsg); resized {
		r.window = window
	}
	key, _ := msg.(tea.KeyPressMsg)
	switch name := key.Keystroke(); {
	case r.done:
	case name == "ctrl+d" && r.editor.Text() == "":
		r.done, r.err = true, io.EOF
		return tea.Quit
	case name == "ctrl+g" && !r.editor.Modal():
		return r.editor.External(r.ctx)
	case name == "ctrl+z":
		return tea.Suspend
	case r.editor.Update(msg):
		r.done = true
		return tea.Quit
	}
	return nil
}

func (r *reader) View() tea.View {
	if r.done || r.window.Width == 0 {
		return tea.NewView("")
	}
	lines, cursor := r.editor.View(r.theme, r.window.Width, r.window.Height-1)
	view := tea.NewView(strings.Join(lines, "\n"))
	view.Cursor = cursor
	return view
}
