package containertest

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// Guest returns the path of a static Linux build of nestbox, without the race detector. Tests must not change
// or remove the file.
func Guest(t testing.TB) string {
	t.Helper()
	return must(t, guest)
}

var guest = sync.OnceValues(func() (string, error) {
	if built := os.Getenv(builtVariable); built != "" {
		return filepath.Join(built, "nestbox"), nil
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	var binary string
	err = locked("nestbox", func(path string) error {
		binary = path
		return buildGuest(root, path)
	})
	return binary, err
})

// buildGuest leaves path alone if it is up to date, and otherwise replaces it in one step, since another test
// process may be using it.
func buildGuest(root, path string) error {
	// This file stays, because go build skips the linker when its output is current. Without a version stamp
	// it is current after a commit too, and so are the images made from it.
	staged := path + ".staged"
	cmd := command(context.Background(), "go", "build", "-race=false", "-buildvcs=false",
		"-tags", "urfave_cli_no_docs", "-o", staged, ".")
	cmd.Dir = root
	cmd.Env = append(cmd.Env, "PWD="+root, "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+runtime.GOARCH)
	if _, err := output(cmd); err != nil {
		return err
	}
	built, err := os.ReadFile(staged)
	if err != nil {
		return err
	}
	if current, err := os.ReadFile(path); err == nil && bytes.Equal(current, built) {
		return nil
	}
	if err := os.WriteFile(path+".new", built, 0o755); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
