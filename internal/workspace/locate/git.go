package locate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
)

// findGit fills in w.Git.
func (w *Workspace) findGit() error {
	s := &gitSearch{}
	s.group.SetLimit(runtime.GOMAXPROCS(0))
	if err := s.search(w.Root); err != nil {
		return fmt.Errorf("cannot read the workspace: %w", err)
	}
	_ = s.group.Wait() // No search below the root fails.
	slices.SortFunc(s.found, func(a, b finding) int { return strings.Compare(a.path, b.path) })
	for _, f := range s.found {
		if f.denied {
			w.addUnsearchable(f.path)
		} else {
			w.addGit(f.path, f.kind)
		}
	}
	// What lies inside another entry is protected by it, unless the workspace is mounted between the two.
	slices.Sort(w.Git)
	all := slices.Compact(w.Git)
	w.Git = slices.DeleteFunc(slices.Clone(all), func(path string) bool {
		return slices.ContainsFunc(all, func(other string) bool {
			return other != path && Within(path, other) && !Within(w.Root, other)
		})
	})
	return nil
}

// gitSearch walks a workspace on all cores, since every run waits for it.
type gitSearch struct {
	group errgroup.Group
	mu    sync.Mutex
	found []finding
}

// finding is an entry named .git, or a directory that cannot be listed.
type finding struct {
	path   string
	kind   fs.FileMode
	denied bool
}

func (s *gitSearch) add(f finding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found = append(s.found, f)
}

func (s *gitSearch) search(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() == ".git" {
			s.add(finding{path: filepath.Join(dir, ".git"), kind: entry.Type()})
		} else if entry.IsDir() {
			path := filepath.Join(dir, entry.Name())
			enter := func() error {
				if errors.Is(s.search(path), fs.ErrPermission) {
					s.add(finding{path: path, denied: true})
				}
				return nil
			}
			if !s.group.TryGo(enter) {
				_ = enter()
			}
		}
	}
	return err
}

// addUnsearchable protects a directory that cannot be searched for repositories, if a command could open it with chmod.
func (w *Workspace) addUnsearchable(dir string) {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrPermission) {
		// The directory above can be listed but not entered.
		dir = filepath.Dir(dir)
		info, err = os.Lstat(dir)
	}
	if err != nil || dir == w.Root || slices.Contains(w.Git, dir) {
		return
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) == w.UID {
		w.Git = append(w.Git, dir)
		w.warn("%s cannot be searched for git directories, so it is read-only in the sandbox; "+
			"open it with chmod u+rx", dir)
	}
}

func (w *Workspace) addGit(dotGit string, kind fs.FileMode) {
	tree := filepath.Dir(dotGit)
	var gitDir string
	switch kind {
	case fs.ModeDir:
		w.Git = append(w.Git, dotGit)
		return
	case fs.ModeSymlink:
		gitDir, _ = Resolve(dotGit)
		w.warn("%s is a link, which a command can replace; check it before you next run git there", dotGit)
	case 0:
		w.Git = append(w.Git, dotGit)
		gitDir = pointer(tree, ".git", "gitdir:")
	}
	if gitDir == "" {
		return
	}
	if gitDir != w.Root && Within(gitDir, w.Root) {
		w.Git = append(w.Git, gitDir)
		if common := pointer(gitDir, "commondir", ""); common != w.Root && Within(common, w.Root) {
			w.Git = append(w.Git, common)
		}
		return
	}
	if tree != w.Root {
		return
	}
	if outside := confirmedGitDir(gitDir, tree); outside != "" {
		w.Git = append(w.Git, outside)
	} else {
		w.warn("%s leads to %s, which does not point back at this directory, so git will not work in the sandbox; "+
			"run `git worktree repair`, or if you trust it, add --mount %[2]s", dotGit, gitDir)
	}
}

// confirmedGitDir returns the directory outside the workspace that git needs for a linked worktree or a submodule,
// provided that it points back at the tree. Otherwise it returns "": if a .git file were enough, a workspace could have
// any directory of the host mounted.
func confirmedGitDir(gitDir, tree string) string {
	common := pointer(gitDir, "commondir", "")
	if common != "" && filepath.Dir(gitDir) == filepath.Join(common, "worktrees") &&
		pointer(gitDir, "gitdir", "") == filepath.Join(tree, ".git") {
		return common
	}
	if _, err := os.Stat(filepath.Join(gitDir, "HEAD")); err == nil && configuredWorktree(gitDir) == tree {
		return gitDir
	}
	return ""
}

// configuredWorktree resolves core.worktree, with which a submodule's git directory names its tree, or returns "".
func configuredWorktree(gitDir string) string {
	data, more, err := ReadFile(gitDir, "config", 1<<20)
	if err != nil || more {
		return ""
	}
	sections, err := gitconfig.Parse(string(data))
	worktree, found := gitconfig.Get(sections, "core", "worktree")
	if err != nil || !found {
		return ""
	}
	return resolveFrom(gitDir, worktree.Value)
}

// pointer resolves the path that follows prefix on a line of a file in dir, or returns "".
func pointer(dir, name, prefix string) string {
	data, _, _ := ReadFile(dir, name, 64<<10)
	for line := range strings.Lines(string(data)) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), prefix); ok {
			return resolveFrom(dir, strings.TrimSpace(path))
		}
	}
	return ""
}

// resolveFrom resolves a path that is absolute or relative to dir. It returns "" if the path does not exist.
func resolveFrom(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	path, err := Resolve(path)
	if err != nil {
		return ""
	}
	return path
}

func (w *Workspace) warn(format string, args ...any) {
	w.Warnings = append(w.Warnings, fmt.Sprintf(format, args...))
}
