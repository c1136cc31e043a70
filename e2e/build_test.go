// Package e2e drives the built nestbox on a real engine, with the scripted model behind the real client.
//
// A feature is a script in testdata; script_test.go lists the commands that scripts have. What a script cannot
// do, such as signals, terminals and large streams, is a Go test that starts from newWorld.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// builds holds a directory for each build of nestbox, so that none finds another beside it.
var builds string

func TestMain(m *testing.M) {
	var err error
	if builds, err = os.MkdirTemp("", "nestbox-e2e-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(builds)
	defer closeCluster()
	m.Run()
}

// givenProgram, if set, is the absolute path of a static build named nestbox, which is tested instead of this checkout.
var givenProgram = os.Getenv("NESTBOX_E2E_PROGRAM")

// raceBuild is the nestbox that tests run, unless they say otherwise.
var raceBuild = sync.OnceValues(func() (string, error) {
	if testing.Short() || os.Getenv("NESTBOX_E2E_NO_RACE") != "" {
		return plainBuild()
	}
	return build("race", "-race")
})

// plainBuild is what `go build` gives on a machine with a C compiler: a dynamically linked program.
var plainBuild = sync.OnceValues(func() (string, error) { return build("plain") })

func build(name string, flags ...string) (string, error) {
	if givenProgram != "" {
		return givenProgram, nil
	}
	path := filepath.Join(builds, name, "nestbox")
	args := append([]string{"build", "-buildvcs=false", "-tags", "urfave_cli_no_docs", "-o", path}, flags...)
	cmd := exec.Command("go", append(args, "..")...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return path, nil
}

func built(t testing.TB, build func() (string, error)) string {
	t.Helper()
	path, err := build()
	check(t, err)
	return path
}

// staticBuild is the guest. On the host it is for measurements, which the race detector would spoil.
func staticBuild(t testing.TB) string {
	if givenProgram != "" {
		return givenProgram
	}
	return containertest.Guest(t)
}
