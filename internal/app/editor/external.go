package editor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// Edited is sent when the user's own editor has ended.
type Edited struct {
	text string
	err  error
}

// External hands the terminal and the text to $VISUAL or $EDITOR, until it exits or ctx ends.
func (e *Editor) External(ctx context.Context) tea.Cmd {
	program := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	dir, err := os.MkdirTemp("", "nestbox-message-")
	path := filepath.Join(dir, "message.md")
	finish := func(err error) tea.Msg {
		defer os.RemoveAll(dir)
		var text string
		if err == nil {
			text, err = readText(path)
		}
		if err != nil {
			return Edited{err: fmt.Errorf("%s: %w; the text is unchanged, and $EDITOR names the editor", program, err)}
		}
		return Edited{text: strings.TrimRight(clean(text), "\n")}
	}
	if err == nil {
		err = os.WriteFile(path, []byte(e.text), 0o600)
	}
	if err != nil {
		return func() tea.Msg { return finish(err) }
	}
	// As for git, the variable is a line of shell. The editor starts outside the workspace, whose .exrc it might obey.
	command := exec.CommandContext(ctx, "/bin/sh", "-c", program+` "$@"`, program, path)
	command.Dir, command.Stdin = dir, os.Stdin
	return tea.ExecProcess(command, finish)
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return textfile.DecodeLossy(data)
}
