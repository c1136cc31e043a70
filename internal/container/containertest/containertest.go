// Package containertest is for tests only. Runner, Dial and Engine are fakes that need no Docker. The rest gives a test
// a Docker engine, a guest binary and images that need no registry; what it builds is shared by test processes, through
// the engine and the repository's .cache directory.
//
// This package's own tests are the one suite that every engine must pass.
package containertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// Taken at start-up, because tests move to other directories and set HOME or DOCKER_HOST for themselves.
var (
	startEnv              = os.Environ()
	startDir, errStartDir = os.Getwd()
)

var engineAnswers = sync.OnceValue(func() error {
	ctx, cancel := context.WithTimeout(context.Background(), Stretch(time.Minute))
	defer cancel()
	_, err := output(command(ctx, "docker", "version", "--format", "{{.Server.Version}}"))
	return err
})

// RequireDocker skips the test under -short, or if no engine answers. When CI is set, a missing engine fails the
// test instead, so that a green run always includes the containers.
func RequireDocker(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test needs a Docker engine, which -short does without")
	}
	if err := engineAnswers(); err != nil {
		unavailable(t, fmt.Errorf("this test needs a Docker engine: %w", err))
	}
}

// errMissing marks a tool that the machine lacks, as opposed to a build that failed.
var errMissing = errors.New("scripts/test installs it on Debian and Ubuntu")

func unavailable(t testing.TB, why error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func must(t testing.TB, build func() (string, error)) string {
	t.Helper()
	built, err := build()
	switch {
	case errors.Is(err, errMissing):
		unavailable(t, err)
	case err != nil:
		t.Fatal(err)
	}
	return built
}

// moduleRoot returns the directory of go.mod.
func moduleRoot() (string, error) {
	if built := os.Getenv(builtVariable); built != "" {
		return built, nil
	}
	if errStartDir != nil {
		return "", errStartDir
	}
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("there is no go.mod at or above %s: run the tests with go test", startDir)
		}
	}
}

// locked calls build with the path of the named entry of the cache, while no other process works on that entry.
func locked(name string, build func(path string) error) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	path := filepath.Join(root, ".cache", "testenv", runtime.GOARCH, name)
	if os.Getenv(builtVariable) != "" {
		path = filepath.Join(root, name)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return build(path)
}

func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append([]string(nil), startEnv...)
	cmd.Dir = startDir
	return cmd
}

// output returns the command's stdout, or an error that quotes its stderr.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(stdout)), nil
}

func run(name string, args ...string) (string, error) {
	return output(command(context.Background(), name, args...))
}
