// Package locate finds the directory that a run works in, and what in it needs protection. Nothing in that directory
// is trusted: the package follows no link out of it and runs no git on it.
package locate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"
)

// Workspace is the directory of a run. All paths are absolute and hold no links.
type Workspace struct {
	Root string
	// Dir is where commands start.
	Dir string
	// UID and GID own Root.
	UID, GID int
	// Git lists the git directories and .git files that no container may write: those inside Root at the start,
	// and the common directory of a linked worktree or a submodule's directory, which are outside. It also lists
	// the owner's directories that could not be searched.
	Git      []string
	Warnings []string
}

// ErrTooWide is the error for a directory that is a workspace only if the user names it.
var ErrTooWide = errors.New("which holds all of your files")

// Find returns the workspace: exactly the directory named, or if that is empty, the git repository around the
// current directory, else the current directory.
func Find(named string) (*Workspace, error) {
	root, dir, err := Locate(named)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	w := &Workspace{Root: root, Dir: dir}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		w.UID, w.GID = int(stat.Uid), int(stat.Gid)
	}
	return w, w.findGit()
}

// Locate returns the workspace's root and the directory where commands start, without looking inside.
func Locate(named string) (root, dir string, err error) {
	if dir, err = Resolve(named); err != nil {
		return "", "", fmt.Errorf("cannot use %q as the workspace: %w; give -C a directory that exists",
			filepath.Clean(named), err)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", "", fmt.Errorf("the workspace %s is not a directory; give -C a directory", dir)
	}
	root = dir
	if named == "" {
		root = repositoryAround(dir)
		if TooWide(root) {
			return "", "", fmt.Errorf("the workspace would be %s, %w; "+
				"change to a project's directory, or name the directory that you mean with -C", root, ErrTooWide)
		}
	}
	switch {
	case root == "/":
		return "", "", errors.New("/ cannot be the workspace, since it would cover the container's own root; " +
			"give -C a directory below it, and --mount the others")
	case !utf8.ValidString(root):
		return "", "", fmt.Errorf("the engine cannot mount %q, whose name is not UTF-8; rename the directory", root)
	}
	return root, dir, nil
}

// Resolve returns an absolute path without links.
func Resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return path, err
}

// TooWide reports whether a directory holds all of the user's files, so that only -C makes it a workspace.
func TooWide(dir string) bool {
	home, err := os.UserHomeDir()
	return dir == "/" || err == nil && holds(dir, home)
}

func holds(dir, path string) bool {
	path, err := Resolve(path)
	return err == nil && Within(path, dir)
}

// Within reports whether path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func repositoryAround(dir string) string {
	for at := dir; ; at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
		if at == "/" {
			return dir
		}
	}
}

// ReadFile returns up to limit bytes of a regular file below dir, and whether there were more. It follows a link only
// if that stays inside dir.
func ReadFile(dir, name string, limit int) (data []byte, more bool, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, false, err
	}
	defer root.Close()
	// Opening a FIFO must not wait for a writer.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, false, fmt.Errorf("%s is not a regular file", name)
	}
	data, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
	return data[:min(len(data), limit)], len(data) > limit, err
}
