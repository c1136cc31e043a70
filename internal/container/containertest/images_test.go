package containertest_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

func TestImageGivesOnlyItsEnvironment(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, b engine) {
		x := openBox(t, b, container.Options{Image: containertest.Entrypoint(t)})
		x.sh(t, `echo $FROM_IMAGE; sleep 1.5; [ ! -e /tmp/healthcheck-ran ]`).want(t, 0, "yes\n")
	})
}

func TestToolbox(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, b engine) {
		options := container.Options{Image: "toolbox", ToolboxBase: containertest.ToolboxBase(t)}
		x := openBox(t, b, options)
		first := x.sh(t, `set -e; for tool in bash git curl rg jq ps; do $tool --version >/dev/null; done
			python3 -m venv --without-pip /tmp/venv; . /tmp/venv/bin/activate`)
		first.want(t, 0, "")
		prefix := `python -c 'import sys; print(sys.prefix)'`
		x.run(t, container.Spec{State: first.State, Script: prefix}).want(t, 0, "/tmp/venv\n")

		var progress strings.Builder
		options.Progress = &progress
		openBox(t, b, options)
		// A new worker is sent the image.
		if strings.Contains(progress.String(), "Building") {
			t.Errorf("the toolbox was built again:\n%s", &progress)
		}
	})
}

func TestFailedToolboxBuildSaysWhy(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, b engine) {
		box, err := b.open(t.Context(), container.Options{
			Image: "toolbox", ToolboxBase: containertest.Busybox(t), Guest: containertest.Guest(t),
		})
		if err == nil {
			t.Fatalf("a toolbox was built without apt (Close: %v)", box.Close())
		}
		text := err.Error()
		if !strings.Contains(text, "cannot build the toolbox image") || !strings.Contains(text, "apt-get: not found") {
			t.Errorf("got the error %v", err)
		}
	})
}

func TestGoBuildFindsAnEarlierSandboxsCache(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, b engine) {
		dir, uid := tempDir(t), cmp.Or(os.Getuid(), 4242)
		containertest.RemoveCaches(t, dir)
		// A package without imports spares the test a build of the standard library.
		writeFile(t, filepath.Join(dir, "go.mod"), "module cached\ngo 1.16\n")
		writeFile(t, filepath.Join(dir, "cached.go"), "package cached\n")
		build := "command -v go >/dev/null || exit 99; go build -v ."
		spec := container.Spec{Script: build, Dir: "/src", Mounts: []container.Mount{
			{Source: dir, Target: "/src"}, {Kind: container.Cache, Source: dir, Target: container.Home + "/.cache"},
		}}
		for _, compiled := range []string{"cached\n", ""} {
			x := openBox(t, b, container.Options{Image: hostImage(t), UID: uid, GID: uid})
			got := x.run(t, spec)
			if got.ExitCode == 99 {
				t.Skip("Go is installed where the host image does not look")
			}
			got.want(t, 0, compiled)
		}
	})
}
