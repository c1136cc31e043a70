package gitsettings

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

const (
	maxFileBytes = 1 << 20
	maxLinks     = 40
)

var (
	errSecret   = errors.New("it looks like a secret")
	errRedirect = errors.New("a command could have chosen it, through a file in the workspace or in a writable " +
		"mount; name it directly in your global settings, or put a copy in the workspace")
)

// place is where a path leads.
type place struct {
	// path is absolute and holds no links.
	path string
	// untrusted is set if the way there leads through a directory that a command may have written.
	untrusted bool
	// through lists the writable trees that the way there enters.
	through []string
	// redirected is set if the way leaves one of those again, or if a file in one names the path. Such a place is never
	// copied, whatever its name.
	redirected bool
}

// absolute expands a path as git does. It is not cleaned, since ".." after a link leads elsewhere.
func (l *loader) absolute(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	switch {
	case first == "~":
		return l.getenv("HOME") + "/" + rest
	case first == "%(prefix)":
		return filepath.Dir(filepath.Dir(l.Git)) + "/" + rest
	case strings.HasPrefix(first, "~"):
		if owner, err := user.Lookup(first[1:]); err == nil {
			return owner.HomeDir + "/" + rest
		}
	case filepath.IsAbs(path):
		return path
	}
	return l.Root + "/" + path
}

// resolve follows an absolute path one name at a time, to see each directory that it passes.
func (l *loader) resolve(path string) (place, error) {
	at, links := place{path: "/"}, 0
	for names := strings.Split(path, "/"); len(names) > 0; {
		next := filepath.Join(at.path, names[0])
		names = names[1:]
		at.untrusted = at.untrusted || l.untrustedDir(next) != ""
		if tree := l.writableTree(next); tree != "" && !slices.Contains(at.through, tree) {
			at.through = append(at.through, tree)
		}
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL):
			at.path = next
			continue
		case err != nil:
			return at, err
		case links == maxLinks:
			return at, syscall.ELOOP
		case filepath.IsAbs(target):
			at.path = "/"
		}
		names, links = append(strings.Split(target, "/"), names...), links+1
	}
	at.redirected = slices.ContainsFunc(at.through, func(tree string) bool { return l.writableTree(at.path) != tree })
	return at, nil
}

// writableTree returns the work tree or the mount in which any command can write a path, or "". The main worktree is
// one, since it may be the workspace of other runs.
func (l *loader) writableTree(path string) string {
	for _, dir := range l.Writable {
		if locate.Within(path, dir) {
			return dir
		}
	}
	switch main := filepath.Dir(l.Common); {
	case path == l.Root:
	case l.inWorkspace(path):
		return l.Root
	// The way to a linked worktree may lead through the main one.
	case l.inMainWorktree(path) && path != main && !locate.Within(l.Root, path):
		return main
	}
	return ""
}

// untrustedDir returns the directory that holds a path and that a command may have written, or "". The git directory
// is one, since it may have come from `git init` in an earlier run, or from an archive.
func (l *loader) untrustedDir(path string) string {
	for _, dir := range append([]string{l.Root, l.Common}, l.Writable...) {
		if locate.Within(path, dir) {
			return dir
		}
	}
	return ""
}

func (l *loader) inGit(path string) bool { return locate.Within(path, l.Common) }

// inWorkspace reports whether the sandbox has the same file at a path.
func (l *loader) inWorkspace(path string) bool {
	return locate.Within(path, l.Root) && !locate.Within(path, filepath.Join(l.Root, ".git"))
}

// find returns the path that the sandbox can use if a setting names something in the workspace, which need not exist
// yet. Otherwise it returns where the setting leads on the host.
func (l *loader) find(e entry) (inWorkspace string, at place, err error) {
	path := l.absolute(e.value)
	switch clean := filepath.Clean(path); {
	case e.value == "":
		return "", at, fs.ErrNotExist
	case l.inWorkspace(clean) && path == l.Root+"/"+e.value:
		return e.value, at, nil
	case l.inWorkspace(clean):
		return clean, at, nil
	}
	if at, err = l.resolve(path); err == nil && l.inWorkspace(at.path) {
		return at.path, at, nil
	}
	at.untrusted, at.redirected = at.untrusted || e.untrusted, at.redirected || e.writable
	return "", at, err
}

// fileAt returns the file that a setting names. If the git directory has a say in the choice, the file's name must hold
// one of the words, or a repository that a command has made could have any file of the host brought in.
func (l *loader) fileAt(setting string, e entry, words ...string) File {
	path, at, err := l.find(e)
	if path != "" || isMissing(err) || at.path == os.DevNull {
		return File{Path: path}
	}
	if err == nil && at.redirected {
		err = errRedirect
	}
	if err == nil && at.untrusted && !nameHolds(at.path, words...) {
		err = errors.New("a command could have chosen it; name it in your global settings, " +
			`or put "` + words[0] + `" in its name`)
	}
	var data []byte
	if err == nil {
		data, _, err = l.read(at.path, maxFileBytes)
	}
	if err != nil {
		l.warn("git in the sandbox does without %s, %q: %v", setting, e.value, err)
	}
	return File{Data: data}
}

// read returns a regular file that does not look like a secret. The path holds no links.
func (l *loader) read(path string, limit int64) (data []byte, executable bool, err error) {
	if l.Secret(path) {
		return nil, false, errSecret
	}
	// A command of another run may be swapping a directory for a link.
	dir := l.untrustedDir(filepath.Dir(path))
	if dir == "" {
		dir = filepath.Dir(path)
	}
	data, st, err := safefs.ReadBelow(dir, strings.TrimPrefix(path[len(dir):], "/"), limit)
	if err != nil {
		return nil, false, err
	}
	// A hook that searches for keys holds this text too, but not at the start of a line.
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(line, []byte("-----BEGIN ")) && bytes.Contains(line, []byte("PRIVATE KEY")) {
			return nil, false, errSecret
		}
	}
	return data, st.Perm()&0o100 != 0, nil
}

func nameHolds(path string, words ...string) bool {
	name := strings.ToLower(filepath.Base(path))
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
