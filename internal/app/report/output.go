package report

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Output is the file that the user has named for a report. It may be in the workspace.
type Output struct {
	dir        *os.Root
	path, name string
}

// OpenOutput opens the file's directory, so call it before any command could put a symlink on the way there.
func OpenOutput(path string) (*Output, error) {
	// /dev/stdout is a symlink, which Replace would replace.
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() || SameFile(filepath.Dir(path), "/dev") {
		return nil, fmt.Errorf("%s is a directory, a device or a pipe; give a file", path)
	}
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%w; give a file in a directory that exists", err)
	}
	return &Output{dir: dir, path: path, name: filepath.Base(path)}, nil
}

// Replace atomically replaces whatever has the file's name, and never writes through a symlink.
func (f *Output) Replace(content *bytes.Buffer) error {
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

// Close releases the directory.
func (f *Output) Close() { _ = f.dir.Close() }

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
