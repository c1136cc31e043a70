package snapshot

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// dirHandle is an open directory of a tree that is being checked or changed. Only single names are looked up in it.
type dirHandle struct {
	*os.Root
	path string
	file *os.File
}

func (f *dirHandle) fd() int { return int(f.file.Fd()) }

func (f *dirHandle) close() {
	_ = f.file.Close()
	_ = f.Close()
}

func newDirHandle(root *os.Root, path string) (*dirHandle, error) {
	file, err := root.Open(".")
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &dirHandle{root, path, file}, nil
}

// cursor opens directories one name at a time, since os.Root alone follows a link that stays inside it. It keeps the
// parents of the last directory open, which makes it fast for sorted paths.
type cursor struct {
	chain []*dirHandle
	// unlock, if set, is asked to make a directory readable.
	unlock func(parent *dirHandle, name string, st safefs.Stamp) error
}

func newCursor(root string) (*cursor, error) {
	opened, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	top, err := newDirHandle(opened, "")
	return &cursor{chain: []*dirHandle{top}}, err
}

func (c *cursor) keep(depth int) {
	for _, f := range c.chain[depth:] {
		f.close()
	}
	c.chain = c.chain[:depth]
}

func (c *cursor) close() { c.keep(0) }

// open returns a directory. It and its parents stay open until a call for a path outside them. If anything but a
// directory is on the way, the error satisfies safefs.Vanished.
func (c *cursor) open(dir string) (*dirHandle, error) {
	depth := 1
	for depth < len(c.chain) && strings.HasPrefix(dir+"/", c.chain[depth].path+"/") {
		depth++
	}
	c.keep(depth)
	for {
		at := c.chain[len(c.chain)-1]
		if at.path == dir {
			return at, nil
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(dir[len(at.path):], "/"), "/")
		next, err := c.enter(at, name)
		if err != nil {
			return nil, err
		}
		c.chain = append(c.chain, next)
	}
}

func (c *cursor) enter(parent *dirHandle, name string) (*dirHandle, error) {
	st, err := safefs.StatAt(parent.fd(), name)
	if err != nil {
		return nil, err
	}
	if entryOf(st).Kind != Dir {
		return nil, unix.ENOTDIR
	}
	if c.unlock != nil && safefs.Denied(unix.Faccessat(parent.fd(), name, unix.R_OK|unix.X_OK, 0)) {
		if err := c.unlock(parent, name, st); err != nil {
			return nil, err
		}
	}
	// With the dot, a FIFO that has just taken the directory's place fails and does not block.
	root, err := parent.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	f, err := newDirHandle(root, path.Join(parent.path, name))
	if err != nil {
		return nil, err
	}
	if opened, err := safefs.Fstat(f.fd()); err != nil || opened.ID != st.ID {
		f.close()
		return nil, unix.ENOTDIR
	}
	return f, nil
}

// stat returns the zero stamp for a path that does not exist, which includes any path below a link or a file.
func (c *cursor) stat(p string) (safefs.Stamp, error) {
	var st safefs.Stamp
	dir, err := c.open(safefs.Parent(p))
	if err == nil {
		st, err = safefs.StatAt(dir.fd(), path.Base(p))
	}
	if safefs.Vanished(err) {
		return safefs.Stamp{}, nil
	}
	return st, err
}

func (c *cursor) names(p string) ([]string, error) {
	dir, err := c.open(p)
	if err != nil {
		return nil, err
	}
	return safefs.NamesAt(dir.fd(), ".")
}

// holds reports whether the path, whose stamp is st, has the kind and content of an entry. Modes are not compared. It
// is false for a file that cannot be read.
func (c *cursor) holds(p string, st safefs.Stamp, want Entry) bool {
	switch now := entryOf(st); {
	case now.Kind != want.Kind:
		return false
	case now.Kind == Absent, now.Kind == Dir, placeholder(st) == want.Hash:
		return true
	case now.Kind == File && now.Size != want.Size:
		return false
	}
	dir, err := c.open(safefs.Parent(p))
	if err != nil {
		return false
	}
	if want.Kind == Link {
		target, err := safefs.ReadlinkAt(dir.fd(), path.Base(p))
		return err == nil && sha256.Sum256(target) == want.Hash
	}
	fd, _, err := safefs.OpenFileAt(dir.fd(), path.Base(p))
	if err != nil {
		return false
	}
	file := os.NewFile(uintptr(fd), p)
	defer file.Close()
	hash, _, err := digest(io.LimitReader(file, want.Size+1))
	return err == nil && hash == want.Hash
}

// expected reports whether a path, whose stamp is st, is as it would be before, during or after its change.
func (c *cursor) expected(change Change, st safefs.Stamp) bool {
	now := entryOf(st)
	// Replacing a file with a directory, or the reverse, takes two calls. Between them the path is absent.
	if now.Kind == Absent && (change.Before.Kind == Dir) != (change.After.Kind == Dir) {
		return true
	}
	// An untrusted Apply does not set the special bits, and any Apply gives the owner full access to a directory while
	// it works there.
	untrusted := change.After
	untrusted.Mode &^= specialBits
	if now.Kind == Dir {
		untrusted.Mode |= now.Mode & specialBits
	}
	for _, e := range slices.Compact([]Entry{change.Before, change.After, untrusted}) {
		sameMode := now.Mode == e.Mode || now.Kind == Dir && now.Mode == e.Mode|ownerBits
		if sameMode && c.holds(change.Path, st, e) {
			return true
		}
	}
	return false
}

const (
	tempPrefix = ".nestbox-"
	tempSuffix = ".tmp"
	tempDigits = 32
)

// tempName depends only on the path that is staged, so that a second Apply knows what the first left behind.
func tempName(p string) string {
	return tempPrefix + Hash(sha256.Sum256([]byte(p))).String()[:tempDigits] + tempSuffix
}

// asideName is the temporary name of the file that is being taken out of the place p.
func asideName(p string) string { return tempName(p + "\x00") }

func isTemp(name string) bool {
	return len(name) == len(tempPrefix)+tempDigits+len(tempSuffix) &&
		strings.HasPrefix(name, tempPrefix) && strings.HasSuffix(name, tempSuffix) &&
		strings.Trim(name[len(tempPrefix):][:tempDigits], "0123456789abcdef") == ""
}

// isLeftover reports whether p may be a temporary file of an interrupted Apply. A staged directory is always empty.
func (c *cursor) isLeftover(p string, st safefs.Stamp) bool {
	if !isTemp(path.Base(p)) {
		return false
	}
	if entryOf(st).Kind != Dir {
		return true
	}
	names, err := c.names(p)
	return err == nil && len(names) == 0
}
