// Package loss says what the deletion of a path in a container would cost the user. A command's risk is rated by it.
package loss

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Files describes what a command can write. Its paths are absolute, as the container has them.
type Files struct {
	// Root is the workspace, at the same path on the host. It is empty if there is none.
	Root string
	// Rules is called only if a path in the workspace is in question.
	Rules func() *ignore.Rules
	// NotUndoable lists the user's files and directories that a command can write, and that undo does not cover.
	NotUndoable []string
	// Sources holds the host's path for each of those that is mounted from elsewhere.
	Sources map[string]string
	// Unconfined counts the host's files around the workspace as a command's to overwrite, for a command that may be
	// meant for the host.
	Unconfined bool
}

// Overwrites reports whether a write to a path would replace a file that undo could not bring back.
func (f Files) Overwrites(name string) bool {
	holds := func(dir string) bool { return dir != "" && locate.Within(name, dir) }
	var inner string
	for _, dir := range f.NotUndoable {
		if holds(dir) && len(dir) > len(inner) {
			inner = dir
		}
	}
	if inner == "" {
		if !f.Unconfined || slices.ContainsFunc([]string{f.Root, "/tmp", "/dev"}, holds) {
			return false
		}
		info, err := os.Stat(name)
		return err == nil && info.Mode().IsRegular()
	}
	info, err := os.Lstat(cmp.Or(f.Sources[inner], inner) + name[len(inner):])
	return err == nil && !info.IsDir()
}

// Sandbox returns what the rating may know of a command that starts with these variables.
func (f Files) Sandbox(env []string) *risk.Sandbox {
	return &risk.Sandbox{Env: env, Loss: f.at, AllUndoable: f.Root != "" && len(f.NotUndoable) == 0}
}

func (f Files) at(name string, glob bool) risk.Loss {
	touches := func(dir string) bool { return dir != "" && overlap(name, dir, glob) }
	below := func(dir string) bool { return dir != "" && strings.HasPrefix(name, dir+"/") }
	switch {
	case slices.ContainsFunc(f.NotUndoable, touches):
		return risk.LosesUnknown
	case below(f.Root) && f.allIgnored(name, glob):
		return risk.LosesNothing
	case below(f.Root) || name == f.Root:
		return risk.LosesWork
	case !touches(f.Root) && slices.ContainsFunc([]string{"/tmp", "/var/tmp", "/dev/shm", container.Home}, below):
		return risk.LosesNothing
	}
	return risk.LosesUnknown
}

// overlap reports whether name may be dir, lie in it, or hold it.
func overlap(name, dir string, glob bool) bool {
	names, dirs := strings.Split(strings.TrimSuffix(name, "/"), "/"), strings.Split(dir, "/")
	for i := range min(len(names), len(dirs)) {
		// The shell has patterns that Match lacks, so what is no plain one may match.
		matches, err := path.Match(names[i], dirs[i])
		if names[i] != dirs[i] && (!glob || !matches && err == nil && !strings.Contains(names[i], "[")) {
			return false
		}
	}
	return true
}

// allIgnored reports whether the workspace ignores a path, whatever it matches now, and wherever links lead from there.
func (f Files) allIgnored(name string, glob bool) bool {
	if !f.ignored(name) {
		return false
	}
	matches := []string{name}
	if glob {
		matches, _ = filepath.Glob(name)
	}
	return !slices.ContainsFunc(matches, func(match string) bool {
		target, err := filepath.EvalSymlinks(match)
		// A link out of the workspace leads to the image's files, which are read-only, or to temporary ones.
		return !f.ignored(match) || err == nil && strings.HasPrefix(target+"/", f.Root+"/") && !f.ignored(target)
	})
}

func (f Files) ignored(name string) bool {
	rel, inside := strings.CutPrefix(name, f.Root+"/")
	info, err := os.Stat(name)
	return inside && f.Rules().Disposable(rel, err != nil || info.IsDir())
}
