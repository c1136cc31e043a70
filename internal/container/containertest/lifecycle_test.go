package containertest_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

// onBusybox runs a test whose subject does not depend on the image.
func onBusybox(t *testing.T, test func(*testing.T, *box)) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, b engine) {
		test(t, openBox(t, b, container.Options{Image: containertest.Busybox(t), Limits: smallLimits}))
	})
}

// warm leaves a container waiting for a command with the given mounts.
func (x *box) warm(t *testing.T, mounts []container.Mount) {
	t.Helper()
	if _, err := x.Probe(t.Context(), mounts); err != nil {
		t.Fatal(err)
	}
}

func (x *box) onlyContainer(t *testing.T) string {
	t.Helper()
	all := x.engine.containers(t, x.options.ID)
	if len(all) != 1 {
		t.Fatalf("the run has the containers %v, want one", all)
	}
	return all[0]
}

func TestCommandGetsTheWarmContainer(t *testing.T) {
	onBusybox(t, func(t *testing.T, x *box) {
		x.warm(t, x.mounts)
		if warm, got := x.onlyContainer(t), x.sh(t, "true"); got.Container != warm {
			t.Errorf("the command ran in %s while %s waited", got.Container, warm)
		}
		// Close must also remove one that waits, and one that is still starting.
		x.warm(t, x.mounts)
		x.Prewarm(nil)()
	})
}

func TestKilledWarmContainerIsReplaced(t *testing.T) {
	onBusybox(t, func(t *testing.T, x *box) {
		x.warm(t, x.mounts)
		x.engine.kill(t, x.options.ID, x.onlyContainer(t))
		x.sh(t, "echo ran >>count; cat count").want(t, 0, "ran\n")
	})
}

func TestKilledRunningContainerIsAnError(t *testing.T) {
	onBusybox(t, func(t *testing.T, x *box) {
		started, ended := make(chan struct{}), make(chan error, 1)
		go func() {
			stdout := onOutput(sync.OnceFunc(func() { close(started) }))
			script := "echo ran >>count; echo started; sleep 600"
			_, err := x.try(t.Context(), container.Spec{Script: script, Stdout: stdout})
			ended <- err
		}()
		select {
		case <-started:
		case err := <-ended:
			t.Fatalf("the command did not start: %v", err)
		}
		x.engine.kill(t, x.options.ID, x.onlyContainer(t))
		if err := <-ended; err == nil || !strings.Contains(err.Error(), "ended before its command did") {
			t.Errorf("got the error %v", err)
		}
		x.wantFile(t, filepath.Join(x.dir, "count"), "ran\n")
	})
}

func TestReplacedFileIsMountedAnew(t *testing.T) {
	needHostFiles(t)
	onBusybox(t, func(t *testing.T, x *box) {
		file, link := filepath.Join(x.dir, "file"), filepath.Join(x.dir, "link")
		if err := os.Symlink(file, link); err != nil {
			t.Fatal(err)
		}
		for _, source := range []string{file, link} {
			writeFile(t, file, "old")
			mounts := []container.Mount{{Source: source, Target: "/mnt/file", ReadOnly: true}}
			x.warm(t, mounts)
			writeFile(t, file+".new", "new")
			if err := os.Rename(file+".new", file); err != nil {
				t.Fatal(err)
			}
			x.run(t, container.Spec{Script: "cat /mnt/file", Mounts: mounts}).want(t, 0, "new")
		}
	})
}

func TestMissingSourceIsNotCreated(t *testing.T) {
	needHostFiles(t)
	onBusybox(t, func(t *testing.T, x *box) {
		missing := filepath.Join(x.dir, "missing")
		mounts := []container.Mount{{Source: missing, Target: "/mnt"}}
		_, err := x.try(t.Context(), container.Spec{Script: "true", Mounts: mounts})
		if _, statErr := os.Lstat(missing); !errors.Is(err, os.ErrNotExist) || statErr == nil {
			t.Errorf("Run gave %v, and Lstat then %v", err, statErr)
		}
	})
}

func TestCancelStopsTheCommand(t *testing.T) {
	onBusybox(t, func(t *testing.T, x *box) {
		cause := errors.New("no longer needed")
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		spec := container.Spec{Script: "echo started; sleep 600", Stdout: onOutput(func() { cancel(cause) })}
		if _, err := x.try(ctx, spec); !errors.Is(err, cause) {
			t.Errorf("got the error %v", err)
		}
	})
}

func TestFailedWriteStopsTheCommand(t *testing.T) {
	onBusybox(t, func(t *testing.T, x *box) {
		reader, writer := io.Pipe()
		reader.Close()
		_, err := x.try(t.Context(), container.Spec{Script: "yes", Stdout: writer})
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got the error %v", err)
		}
	})
}

func TestArgvAndStreams(t *testing.T) {
	onBusybox(t, func(t *testing.T, x *box) {
		input := strings.Repeat("\x00\xff\r\n", 300_000)
		var stderr bytes.Buffer
		got := x.run(t, container.Spec{
			Argv: []string{"sh", "-c", `cat; printf %s "$0$EXTRA" >&2; exit 7`, "a \xff"}, Env: []string{"EXTRA=$b"},
			Stdin: strings.NewReader(input), Stderr: &stderr,
		})
		if got.ExitCode != 7 || got.output != input || stderr.String() != "a \xff$b" {
			t.Errorf("got code %d, %d of %d bytes, and stderr %q", got.ExitCode, len(got.output), len(input), &stderr)
		}
		x.run(t, container.Spec{Argv: []string{"absent"}}).want(t, 127, "nestbox: absent: command not found\n")

		sizes := make(chan container.WindowSize, 1)
		sizes <- container.WindowSize{Rows: 33, Cols: 111}
		terminal := container.Sizes(sizes)
		x.run(t, container.Spec{Argv: []string{"stty", "size"}, Terminal: terminal}).want(t, 0, "33 111\r\n")
	})
}

func TestFullMemoryMountIsAResult(t *testing.T) {
	onBusybox(t, func(t *testing.T, x *box) {
		if x.engine.rootless {
			t.Skip("without a memory limit nothing bounds these directories")
		}
		script := `for d in /tmp ~ /dev/shm; do cat /dev/zero >$d/big; done 2>/dev/null; echo after`
		got := x.run(t, container.Spec{Script: script, Mounts: []container.Mount{}})
		if got.output != "after\n" && len(got.Hit) == 0 {
			t.Errorf("the command neither finished nor hit a limit: %+v", got)
		}
	})
}

func TestPauseHoldsTheTimeout(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, b engine) {
		x := openBox(t, b, container.Options{Image: containertest.Busybox(t)})
		const timeout = 3 * time.Second
		script := "agent task >/dev/null 2>&1; echo answered"
		spec := container.Spec{Script: script, Timeout: timeout, MaxPause: time.Hour}
		spec.Serve = func(ctx context.Context, request *container.Request) {
			defer request.Pause()()
			select {
			case <-time.After(timeout + time.Second):
			case <-ctx.Done():
			}
		}
		x.run(t, spec).want(t, 0, "answered\n")

		spec.MaxPause = time.Second
		spec.Serve = func(ctx context.Context, request *container.Request) {
			defer request.Pause()()
			<-ctx.Done()
		}
		got := x.run(t, spec)
		if len(got.Hit) != 1 || got.Hit[0] != container.LimitTime || got.Duration < timeout+spec.MaxPause {
			t.Errorf("a pause without end gave %+v", got)
		}
	})
}
