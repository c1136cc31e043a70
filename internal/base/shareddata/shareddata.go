// Package shareddata gives tests the recorded provider replies and real commands that are kept outside the
// repository, in ../shared/data. Only tests import it.
package shareddata

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Read returns the file at a slash-separated path below ../shared/data. It skips the test if there is no ../shared
// beside the module. If there is one, a missing file fails the test, so that a wrong path cannot switch it off.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	data, err := read(dir, name)
	if errors.Is(err, errAbsent) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

var errAbsent = errors.New("this test reads data that is not part of the repository, and ../shared does not exist")

// read looks beside the module that holds dir.
func read(dir, name string) ([]byte, error) {
	root, err := moduleRoot(dir)
	if err != nil {
		return nil, err
	}
	shared := filepath.Join(root, "..", "shared")
	if _, err := os.Lstat(shared); errors.Is(err, fs.ErrNotExist) {
		return nil, errAbsent
	}
	return os.ReadFile(filepath.Join(shared, "data", filepath.FromSlash(name)))
}

func moduleRoot(start string) (string, error) {
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("there is no go.mod at or above %s: run the tests with go test", start)
		}
	}
}
