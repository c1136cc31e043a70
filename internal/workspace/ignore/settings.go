package ignore

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
	"github.com/nestbox/nestbox/internal/workspace/gitsettings"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// UserSettings returns what the host's git resolves for a workspace, which need not be a repository. Without a git that
// can be trusted and can read its settings, there are none.
func UserSettings(w *locate.Workspace) Settings {
	git, err := exec.LookPath("git")
	if err == nil {
		git, err = locate.Resolve(git)
	}
	if err != nil || locate.Within(git, w.Root) {
		return Settings{}
	}
	top := cmp.Or(repositoryOf(w), w.Root)
	loaded, err := gitsettings.Load(context.Background(), gitsettings.Options{
		Git: git, Env: os.Environ(), Root: w.Root, GitDir: locate.GitDirOf(top), Common: locate.CommonDirOf(top),
		// What is read here never enters a container.
		Secret: func(string) bool { return false },
	})
	if err != nil {
		return Settings{}
	}
	settings := Settings{Global: string(loaded.Ignore.Data)}
	if inside := loaded.Ignore.Path; inside != "" {
		settings.Global = readFile(filepath.Split(inside))
	}
	sections, _ := gitconfig.Parse(loaded.Config)
	ignoreCase, _ := gitconfig.Get(sections, "core", "ignoreCase")
	settings.IgnoreCase = ignoreCase.Bool()
	return settings
}
