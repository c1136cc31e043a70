package locate

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/format/index"
)

const maxIndex = 256 << 20

// RepositoryOf returns the innermost repository around path that was there at the start, or "". For a workspace
// that is part of a repository, that may be above Root.
func (w *Workspace) RepositoryOf(path string) string {
	for dir := filepath.Dir(path); Within(dir, w.Root); dir = filepath.Dir(dir) {
		if slices.Contains(w.Git, filepath.Join(dir, ".git")) {
			return dir
		}
	}
	above := repositoryAround(filepath.Dir(w.Root))
	if _, err := os.Lstat(filepath.Join(above, ".git")); err != nil || above == "/" {
		return ""
	}
	return above
}

// IndexOf returns the path of a repository's index.
func IndexOf(tree string) string { return filepath.Join(GitDirOf(tree), "index") }

// CommonDirOf returns the git directory that a repository shares with its other worktrees.
func CommonDirOf(tree string) string {
	return cmp.Or(pointer(GitDirOf(tree), "commondir", ""), GitDirOf(tree))
}

// GitDirOf returns a repository's own git directory.
func GitDirOf(tree string) string {
	return cmp.Or(pointer(tree, ".git", "gitdir:"), filepath.Join(tree, ".git"))
}

// TrackedFiles returns the paths in an index, from the repository's root. With a split or sparse index, or in a
// SHA-256 repository, it returns those that it could read, and an error.
func TrackedFiles(indexPath string) (map[string]bool, error) {
	data, _, err := ReadFile(filepath.Dir(indexPath), filepath.Base(indexPath), maxIndex)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var parsed index.Index
	err = index.NewDecoder(bytes.NewReader(data)).Decode(&parsed)
	// With index.skipHash git leaves the checksum at zero.
	if bytes.HasSuffix(data, make([]byte, 20)) {
		err = nil
	}
	files := make(map[string]bool, len(parsed.Entries))
	for _, entry := range parsed.Entries {
		files[entry.Name] = true
	}
	return files, err
}
