package gitsync

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// writer creates files that belong to an account, in a directory that no command is using. After its first error it
// does nothing, and close returns that error.
type writer struct {
	root  *os.Root
	owner account
	made  map[string]bool
	err   error
}

func newWriter(dir string, owner account) *writer {
	w := newWriterBelow(dir, owner)
	w.chown(".")
	return w
}

// newWriterBelow leaves the owner of dir itself alone.
func newWriterBelow(dir string, owner account) *writer {
	w := &writer{owner: owner, made: map[string]bool{".": true}}
	w.root, w.err = os.OpenRoot(dir)
	return w
}

func (w *writer) chown(name string) {
	if w.err == nil && w.owner.other() {
		w.err = w.root.Lchown(name, w.owner.uid, w.owner.gid)
	}
}

// mkdir creates a directory and its parents.
func (w *writer) mkdir(name string) {
	if w.made[name] {
		return
	}
	w.mkdir(path.Dir(name))
	if w.err != nil {
		return
	}
	if err := w.root.Mkdir(name, 0o755); !errors.Is(err, fs.ErrExist) {
		w.err = err
	}
	w.chown(name)
	w.made[name] = true
}

func (w *writer) text(name, text string) { w.file(name, content{data: []byte(text)}) }

func (w *writer) file(name string, c content) {
	mode := fs.FileMode(0o644)
	if c.executable {
		mode = 0o755
	}
	w.stream(name, bytes.NewReader(c.data), mode)
	if w.err == nil && !c.modified.IsZero() {
		w.err = w.root.Chtimes(name, c.modified, c.modified)
	}
}

func (w *writer) stream(name string, data io.Reader, mode fs.FileMode) {
	w.mkdir(path.Dir(name))
	if w.err != nil {
		return
	}
	file, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		w.err = err
		return
	}
	_, err = io.Copy(file, data)
	w.err = errors.Join(err, file.Close())
	w.chown(name)
}

// share makes a hard link to the file of that name in a directory that no container could write, and reports whether
// it could.
func (w *writer) share(dir, name string) bool {
	w.mkdir(path.Dir(name))
	return w.err == nil && os.Link(filepath.Join(dir, name), filepath.Join(w.root.Name(), name)) == nil
}

// link creates a symbolic link, unless the name is taken.
func (w *writer) link(name, target string) {
	w.mkdir(path.Dir(name))
	if w.err != nil {
		return
	}
	if err := w.root.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		w.err = err
	}
	w.chown(name)
}

func (w *writer) close() error {
	if w.root == nil {
		return w.err
	}
	return errors.Join(w.err, w.root.Close())
}
