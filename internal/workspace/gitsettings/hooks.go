package gitsettings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

const (
	maxHookFiles = 1000
	maxHookBytes = 64 << 20
)

// hookNames are the hooks that git runs in a repository that nobody pushes to.
var hookNames = []string{
	"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg",
	"commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "reference-transaction",
	"pre-auto-gc", "post-rewrite", "sendemail-validate", "post-index-change",
}

// Hook is a file of the hooks directory: a hook, or something that hooks use.
type Hook struct {
	// Name is its path from that directory.
	Name       string
	Data       []byte
	Executable bool
	// Link, if set, makes it a symbolic link to this absolute path.
	Link string
}

func (l *loader) loadHooks() {
	e := l.get("core.hooksPath")
	if e.key == "" {
		e.value = filepath.Join(l.Common, "hooks")
	}
	path, dir, err := l.find(e)
	if path != "" {
		l.useWorkspaceHooks(path)
		return
	}
	if err == nil {
		err = l.copyHooks(dir)
	}
	if err != nil && !isMissing(err) {
		l.warn("git in the sandbox does without some of the hooks in %q: %v", e.value, err)
	}
}

// useWorkspaceHooks has git run the hooks of a directory in the workspace. To leave out those of git-lfs, it gives git
// a directory of scripts that start each of the others.
func (l *loader) useWorkspaceHooks(dir string) {
	wanted := slices.DeleteFunc(slices.Clone(hookNames), func(name string) bool {
		at, err := l.resolve(l.absolute(dir) + "/" + name)
		if err != nil || !l.inWorkspace(at.path) {
			return false
		}
		data, _, _ := l.read(at.path, maxFileBytes)
		return onlyLocksLFSFiles(Hook{Name: name, Data: data})
	})
	if len(wanted) == len(hookNames) {
		l.settings.HooksPath = dir
		return
	}
	for _, name := range wanted {
		path := "'" + strings.ReplaceAll(dir+"/"+name, "'", `'\''`) + "'"
		script := fmt.Appendf(nil, "#!/bin/sh\nif [ -x %s ]; then exec %[1]s \"$@\"; fi\n", path)
		l.settings.Hooks = append(l.settings.Hooks, Hook{Name: name, Data: script, Executable: true})
	}
}

// copyHooks copies nothing unless the directory holds a hook. It copies the files beside the hooks only if the
// directory's name says that it is there for them, since core.hooksPath could name the user's home.
func (l *loader) copyHooks(dir place) error {
	if info, err := os.Stat(dir.path); err != nil || !info.IsDir() {
		return err
	}
	entries, err := os.ReadDir(dir.path)
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains(hookNames, e.Name()) }) {
		return err
	}
	if dir.redirected {
		return errRedirect
	}
	whole, files, left := nameHolds(dir.path, "hook", "husky"), 0, int64(maxHookBytes)
	return filepath.WalkDir(dir.path, func(path string, e fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir.path+"/")
		unwanted := !whole && !slices.Contains(hookNames, name) || filepath.Base(name) == ".git" ||
			strings.HasSuffix(name, ".sample")
		switch {
		case err != nil || path == dir.path:
			return err
		case unwanted && e.IsDir():
			return fs.SkipDir
		case unwanted || e.IsDir():
			return nil
		case files == maxHookFiles:
			return fmt.Errorf("it holds over %d files", maxHookFiles)
		}
		files++
		hook, err := l.readHook(dir, name, left)
		left -= int64(len(hook.Data))
		if err != nil && !isMissing(err) {
			l.warn("git in the sandbox does without %q: %v", path, err)
		} else if err == nil && !onlyLocksLFSFiles(hook) {
			l.settings.Hooks = append(l.settings.Hooks, hook)
		}
		return nil
	})
}

func (l *loader) readHook(dir place, name string, limit int64) (hook Hook, err error) {
	hook.Name = name
	at, err := l.resolve(filepath.Join(dir.path, name))
	if err != nil {
		return hook, err
	}
	// The sandbox has its own version of these.
	if l.inWorkspace(at.path) || strings.HasPrefix(at.path, "/usr/bin/") {
		hook.Link = at.path
		return hook, nil
	}
	if at.redirected {
		return hook, errors.New("a command could have chosen it, since its link leads through the workspace or a " +
			"writable mount and out again; replace the link with a copy")
	}
	looksLikeHook := nameHolds(at.path, hookNames...) || l.inMainWorktree(at.path)
	hook.Data, hook.Executable, err = l.read(at.path, limit)
	linked := !strings.HasPrefix(at.path, dir.path+"/")
	if err == nil && linked && (dir.untrusted || at.untrusted) && (!looksLikeHook || !hook.Executable) {
		return Hook{}, errors.New("it links to a file that does not look like a hook; replace the link with a copy")
	}
	return hook, err
}

// inMainWorktree reports whether a path lies where the hooks that a linked worktree shares have their links lead.
func (l *loader) inMainWorktree(path string) bool {
	tree, found := strings.CutSuffix(l.Common, "/.git")
	return found && locate.Within(path, tree) && !l.inGit(path)
}

// onlyLocksLFSFiles recognises the hooks that `git lfs install` adds to make lockable files read-only. They would fail
// every checkout in an image without git-lfs, where LFS itself works.
func onlyLocksLFSFiles(hook Hook) bool {
	lines := strings.Split(strings.TrimSpace(string(hook.Data)), "\n")
	return strings.HasPrefix(hook.Name, "post-") && len(lines) == 3 &&
		strings.HasPrefix(lines[1], "command -v git-lfs ") && lines[2] == "git lfs "+hook.Name+` "$@"`
}
