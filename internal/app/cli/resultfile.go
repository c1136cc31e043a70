package cli

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// resultFile is a file that the user has named for nestbox to write, perhaps in the workspace.
type resultFile struct {
	dir        *os.Root
	path, name string
}

// newResultFile settles the file's directory, before any command can put a link on the way to it.
func newResultFile(flag, path string) (*resultFile, error) {
	// /dev/stdout is a link, which write would replace.
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() || sameFile(filepath.Dir(path), "/dev") {
		return nil, usageError(fmt.Errorf("%s: %s is a directory, a device or a pipe; give a file", flag, path))
	}
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, usageError(fmt.Errorf("%s: %w; give a file in a directory that exists", flag, err))
	}
	return &resultFile{dir: dir, path: path, name: filepath.Base(path)}, nil
}

// write replaces whatever has the file's name, whole or not at all, and never writes through it.
func (f *resultFile) write(content *bytes.Buffer) error {
	temporary := ".nestbox-" + rand.Text()
	file, err := f.dir.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err == nil {
		_, err = content.WriteTo(file)
		if err = errors.Join(err, file.Close()); err == nil {
			err = f.dir.Rename(temporary, f.name)
		}
	}
	if err != nil {
		_ = f.dir.Remove(temporary)
		return fmt.Errorf("cannot write %s: %w", f.path, err)
	}
	return nil
}

func (f *resultFile) close() { _ = f.dir.Close() }
