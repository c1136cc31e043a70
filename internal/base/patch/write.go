package patch

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// transaction changes files so that each step can be taken back.
type transaction struct {
	undo []func() error
	// trash holds the deleted files, under other names until nothing can fail any more.
	trash []string
}

// write brings the files to their new state, or leaves all as they were. Every new content is on disk before the first
// file is replaced, and each is replaced by a rename, so none is ever half written.
func write(files []*file) error {
	files = slices.DeleteFunc(slices.Clone(files), (*file).unchanged)
	var t transaction
	staged := map[*file]string{}
	for _, step := range []func(*file) error{
		t.setAside,
		func(f *file) (err error) { staged[f], err = t.stage(f); return err },
		func(f *file) error { return t.replace(f, staged[f]) },
	} {
		for _, f := range files {
			if err := step(f); err != nil {
				return errors.Join(fmt.Errorf("%s: cannot write it: %w", f.name, explain(err)), t.rollBack())
			}
		}
	}
	for _, path := range t.trash {
		// It has just been renamed, which takes the same rights.
		_ = os.Remove(path)
	}
	return nil
}

func (f *file) unchanged() bool {
	return f.after.exists == f.before.exists && f.after.info == f.before.info && f.after.executable == nil &&
		bytes.Equal(f.after.content, f.before.content)
}

func explain(err error) error {
	if errors.Is(err, syscall.EBUSY) {
		return errors.New("it is a mount point, such as a masked or protected file")
	}
	return causeOf(err)
}

// ErrPartial marks a failure after which some files could not be put back.
var ErrPartial = errors.New("some files could not be restored")

func (t *transaction) rollBack() error {
	var failures []error
	for _, undo := range slices.Backward(t.undo) {
		if err := undo(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, fmt.Errorf("%w: %w", ErrPartial, err))
		}
	}
	return errors.Join(failures...)
}

func temporaryName(path string) string {
	return filepath.Join(filepath.Dir(path), ".apply_patch-"+rand.Text())
}

// setAside moves away a file that is deleted, or that could not be restored from memory.
func (t *transaction) setAside(f *file) error {
	if f.after.exists && !f.unread {
		return nil
	}
	aside := temporaryName(f.path)
	if err := os.Rename(f.path, aside); err != nil {
		return err
	}
	t.trash, t.undo = append(t.trash, aside), append(t.undo, func() error { return os.Rename(aside, f.path) })
	return nil
}

// stage writes the new content beside the file, and returns its name.
func (t *transaction) stage(f *file) (string, error) {
	if !f.after.exists {
		return "", nil
	}
	if err := t.makeDir(filepath.Dir(f.path)); err != nil {
		return "", err
	}
	name := temporaryName(f.path)
	t.undo = append(t.undo, func() error { return removeIfThere(name) })
	return name, f.after.writeTo(name)
}

// removeIfThere does not fail on a read-only file system for a file that was never made.
func removeIfThere(path string) error {
	if _, err := os.Lstat(path); err != nil {
		return nil //nolint:nilerr // There is nothing to remove.
	}
	return os.Remove(path)
}

func (t *transaction) makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := t.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return os.Remove(dir) })
	return nil
}

func (t *transaction) replace(f *file, staged string) error {
	if staged == "" {
		return nil
	}
	if err := os.Rename(staged, f.path); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error {
		if !f.before.exists || f.unread {
			return os.Remove(f.path)
		}
		if err := f.before.writeTo(staged); err != nil {
			return err
		}
		return os.Rename(staged, f.path)
	})
	return nil
}

func (v version) writeTo(path string) error {
	mode := fs.FileMode(0o666)
	if v.info != nil {
		mode = v.info.Mode()
	}
	if v.executable != nil {
		mode &^= 0o111
		if *v.executable {
			mode |= mode & 0o444 >> 2
		}
	}
	if err := os.WriteFile(path, v.content, mode.Perm()); err != nil || v.info == nil {
		return err
	}
	if owner, ok := v.info.Sys().(*syscall.Stat_t); ok {
		// Only root can give a file away. For others it becomes their own, as with any editor that renames.
		_ = os.Chown(path, int(owner.Uid), int(owner.Gid))
	}
	return os.Chmod(path, mode)
}
