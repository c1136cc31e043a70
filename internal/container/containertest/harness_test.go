package containertest_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// waitLimit bounds every wait. No test expects to use it up.
var waitLimit = containertest.Stretch(3 * time.Minute)

// engine is all that the suite knows of an engine. An engine with another API joins it with an entry in
// engines, and one with Docker's with a set-up of scripts/on-engine.
type engine struct {
	name string
	open func(context.Context, container.Options) (*container.Pool, error)
	// containers and volumes list what a run has on the engine, by full id.
	containers, volumes func(t *testing.T, run string) []string
	kill                func(t *testing.T, run, id string)
	// rootless runs every command as the container's root. gVisor has a kernel of its own.
	rootless, gVisor bool
	// remote sees no file of this machine, so a box's workspace is a volume.
	remote bool
}

var engines = []engine{{
	name:     cmp.Or(containertest.SettingName(), "docker"),
	rootless: strings.HasPrefix(containertest.SettingName(), "rootless-"),
	gVisor:   containertest.SettingName() == "runsc",
	open: func(ctx context.Context, options container.Options) (*container.Pool, error) {
		limits := &options.Limits
		switch {
		case containertest.NoCgroup():
			limits.Memory, limits.CPUs, limits.PIDs = container.Off, container.Off, container.Off
		case containertest.SettingName() == "runsc":
			// gVisor's own memory and threads count.
			options.Runtime, limits.Memory, limits.PIDs = "runsc", 8*limits.Memory, 8*limits.PIDs
		}
		return backend.Open(ctx, options)
	},
	containers: func(t *testing.T, run string) []string {
		return containertest.Docker(t, "ps", "--all", "--quiet", "--no-trunc", "--filter", "label=nestbox.run="+run)
	},
	volumes: func(t *testing.T, run string) []string {
		return containertest.Docker(t, "volume", "ls", "--quiet", "--filter", "label=nestbox.run="+run)
	},
	kill: func(t *testing.T, _, id string) { containertest.Docker(t, "kill", id) },
}}

func onEveryEngine(t *testing.T, test func(*testing.T, engine)) {
	containertest.RequireDocker(t)
	if containertest.SettingName() == worker.name {
		t.Run(worker.name, func(t *testing.T) { test(t, worker) })
		return
	}
	for _, b := range engines {
		t.Run(b.name, func(t *testing.T) { test(t, b) })
	}
}

// box is an open Pool with a workspace, and a /tmp and a $HOME that its commands share.
type box struct {
	*container.Pool
	engine  engine
	options container.Options
	dir     string
	mounts  []container.Mount
	used    map[string]bool
}

// openBox returns a box that is closed when the test ends, and must then leave nothing on the engine.
func openBox(t *testing.T, b engine, options container.Options) *box {
	t.Helper()
	options.Guest, options.ID = containertest.Guest(t), "test-"+strings.ToLower(rand.Text()[:12])
	x := &box{engine: b, options: options, dir: tempDir(t), used: map[string]bool{}}
	x.mounts = []container.Mount{
		{Source: x.dir, Target: x.dir},
		{Kind: container.Scratch, Source: "tmp", Target: "/tmp"},
		{Kind: container.Scratch, Source: "home", Target: container.Home},
	}
	if b.remote {
		x.dir = protocol.CopyDir
		x.mounts[0] = container.Mount{Kind: container.Scratch, Source: "work", Target: x.dir}
	}
	var err error
	if x.Pool, err = b.open(t.Context(), options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := x.Close(); err != nil {
			t.Error(err)
		}
		if left := append(b.containers(t, options.ID), b.volumes(t, options.ID)...); len(left) > 0 {
			t.Errorf("Close left %v", left)
		}
	})
	return x
}

// tempDir returns a directory that any uid can write.
func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.Chmod(dir, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// outcome is a Result with its output.
type outcome struct {
	container.Result
	output string
}

func (x *box) try(ctx context.Context, spec container.Spec) (outcome, error) {
	if spec.Mounts == nil {
		spec.Mounts, spec.Dir = x.mounts, x.dir
	}
	var output strings.Builder
	if spec.Stdout == nil {
		spec.Stdout = &output
	}
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	result, err := x.Run(ctx, spec)
	return outcome{result, output.String()}, err
}

// run fails the test if the sandbox fails, or gives the command a container that has run another.
func (x *box) run(t *testing.T, spec container.Spec) outcome {
	t.Helper()
	got, err := x.try(t.Context(), spec)
	if err != nil {
		t.Fatalf("%v\noutput: %s", err, got.output)
	}
	if x.used[got.Container] {
		t.Errorf("container %q ran a second command", got.Container)
	}
	x.used[got.Container] = true
	return got
}

func (x *box) sh(t *testing.T, script string) outcome {
	t.Helper()
	return x.run(t, container.Spec{Script: script})
}

func (o outcome) want(t *testing.T, code int, output string, hit ...container.Limit) {
	t.Helper()
	if o.ExitCode != code || o.output != output || !slices.Equal(o.Hit, hit) {
		t.Errorf("got code %d, limits %v, output:\n%s\nwant code %d, limits %v, output:\n%s",
			o.ExitCode, o.Hit, o.output, code, hit, output)
	}
}

// check is a line of shell and all that it must print.
type check struct{ script, want string }

// checkAll runs the checks in one container, since a container for each would make the suite slow.
func (x *box) checkAll(t *testing.T, checks []check) {
	t.Helper()
	var script strings.Builder
	for _, c := range checks {
		script.WriteString("(\n" + c.script + "\n)\nprintf '\\0'\n")
	}
	got := x.sh(t, script.String())
	outputs := strings.Split(got.output, "\x00")
	if len(outputs) != len(checks)+1 || len(got.Hit) > 0 {
		t.Fatalf("the script ended with code %d, limits %v and output %q", got.ExitCode, got.Hit, got.output)
	}
	for i, c := range checks {
		if output := strings.TrimSpace(outputs[i]); output != c.want {
			t.Errorf("%.200s\ngot  %q\nwant %q", c.script, output, c.want)
		}
	}
}

// onOutput is a Stdout that calls a function for each write.
type onOutput func()

func (f onOutput) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}
