package chat

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nestbox/nestbox/internal/app/editor"
	"github.com/nestbox/nestbox/internal/app/slash"
)

func (m *model) complete(before string) (int, []editor.Candidate) {
	if commands := completeCommand(before, m.commands.Commands()); len(commands) > 0 {
		return 0, commands
	}
	start, _ := m.Feed.begun()
	return completePath(before, start.Workspace, m.conversation.Status().Dir)
}

// commandHint says what the command that is being typed does, or which ones it may become.
func (m *model) commandHint() string {
	if !strings.HasPrefix(m.editor.Text(), "/") || m.editor.Modal() {
		return ""
	}
	word, _, hasArgs := strings.Cut(m.editor.Text(), " ")
	candidates := completeCommand(word, m.commands.Commands())
	var names string
	for _, c := range candidates {
		if c.Text == word+" " || len(candidates) == 1 && !hasArgs {
			return strings.TrimSpace(c.Label) + " · " + c.Help
		} else if !hasArgs {
			names += c.Text
		}
	}
	return names
}

func completeCommand(before string, commands []slash.Command) (candidates []editor.Candidate) {
	for _, c := range commands {
		if name := "/" + c.Name; strings.HasPrefix(name, before) {
			label := name + " " + c.Args
			candidates = append(candidates, editor.Candidate{Text: name + " ", Label: label, Help: c.Help})
		}
	}
	return candidates
}

// completePath finishes the last word with the names in the workspace, starting from dir. It lists the user's own
// directory, which needs no container. What a name leads to is read in the sandbox.
func completePath(before, workspace, dir string) (start int, candidates []editor.Candidate) {
	// An escaped space is a part of the word. What stands in for it has the same length.
	start = strings.LastIndexAny(strings.ReplaceAll(before, `\ `, "__"), " \t\n=('\"`") + 1
	if strings.HasPrefix(before[start:], "@") || start == 0 && strings.HasPrefix(before, "!") {
		start++
	}
	parent, prefix := filepath.Split(strings.ReplaceAll(before[start:], `\ `, " "))
	listed := parent
	if !filepath.IsAbs(parent) {
		listed = filepath.Join(cmp.Or(dir, workspace), parent)
	}
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return 0, nil
	}
	defer root.Close()
	inside, _ := filepath.Rel(workspace, listed)
	entries, _ := fs.ReadDir(root.FS(), inside)
	for _, entry := range entries {
		name, end := entry.Name(), " "
		if !strings.HasPrefix(name, prefix) || prefix == "" && name[0] == '.' {
			continue
		}
		if info, err := root.Stat(filepath.Join(inside, name)); err == nil && info.IsDir() {
			name, end = name+"/", ""
		}
		text := strings.ReplaceAll(parent+name, " ", `\ `) + end
		candidates = append(candidates, editor.Candidate{Text: text, Label: name})
	}
	return start, candidates
}
