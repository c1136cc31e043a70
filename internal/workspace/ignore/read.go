package ignore

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Settings are what the user's configuration of git adds to a workspace's own ignore files.
type Settings struct {
	// Global is the text of the user's global ignore file.
	Global     string
	IgnoreCase bool
}

// Read returns the rules that hold in a workspace now. Like git, it passes over an ignore file that it cannot read.
func Read(w *locate.Workspace, settings Settings) *Rules {
	if top := repositoryOf(w); top != "" && top != w.Root {
		// Someone who works in a directory that the repository around it ignores does not mean all of it to be.
		r := readFrom(top, w, settings)
		if _, reached := r.dirs[w.Root[len(top)+1:]]; reached {
			return r
		}
	}
	return readFrom(w.Root, w, settings)
}

// repositoryOf returns the top of the repository that the workspace is or lies in, or "".
func repositoryOf(w *locate.Workspace) string {
	return w.RepositoryOf(filepath.Join(w.Root, ".gitignore"))
}

func readFrom(top string, w *locate.Workspace, settings Settings) *Rules {
	r := newRules()
	r.prefix, r.foldCase = (w.Root + "/")[len(top)+1:], settings.IgnoreCase
	repos := []string{""}
	for _, git := range w.Git {
		if dir, ok := strings.CutSuffix(git, "/.git"); ok && dir != w.Root && locate.Within(dir, w.Root) {
			repos = append(repos, dir[len(top)+1:])
		}
	}
	for _, dir := range repos {
		own := readFile(locate.CommonDirOf(filepath.Join(top, dir)), "info/exclude")
		r.repos[dir] = settings.Global + "\n" + own
		r.spare(dir)
	}
	for _, dir := range repos {
		r.walk(top, dir)
	}
	for _, dir := range repos {
		r.spareTracked(filepath.Join(top, dir), dir)
	}
	return r
}

// walk reads the ignore files at and below a directory that is not ignored, as far as its repository reaches.
func (r *Rules) walk(top, dir string) {
	prefix := prefixOf(dir)
	var inner []string
	r.dirs[dir] = readFile(filepath.Join(top, dir), ".gitignore")
	if rest, above := strings.CutPrefix(r.prefix, prefix); above && rest != "" {
		inner = []string{rest[:strings.IndexByte(rest, '/')]}
	} else {
		entries, _ := os.ReadDir(filepath.Join(top, dir))
		for _, entry := range entries {
			if entry.IsDir() && entry.Name() != ".git" {
				inner = append(inner, entry.Name())
			}
		}
	}
	for _, name := range inner {
		if _, isRepo := r.repos[prefix+name]; !isRepo && !r.matches(prefix+name, true) {
			r.walk(top, prefix+name)
		}
	}
}

func (r *Rules) spareTracked(tree, dir string) {
	prefix := prefixOf(dir)
	for _, name := range trackedFiles(locate.IndexOf(tree)) {
		if path := prefix + name; strings.HasPrefix(path, r.prefix) && r.matches(path, false) {
			r.spare(path)
		}
	}
}

// readFile follows no link, and neither does git.
func readFile(dir, name string) string {
	data, _, err := safefs.ReadBelow(dir, name, MaxFile)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(string(data), "\ufeff")
}
