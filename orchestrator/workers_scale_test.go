package orchestrator

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/workspace/workspacetest"
)

var simulatedTasks = flag.Int("scale.tasks", 10_000, "how many tasks the simulated workers get")

// simulatedCluster has workers whose volumes are directories, and whose commands take no CPU. All else is real.
type simulatedCluster struct {
	containertest.Workers
	volumes, workspace string
	// play stands for a task's command, before that writes its file.
	play func(ctx context.Context, task string)
}

func (c *simulatedCluster) Close(context.Context) error { return nil }

func (c *simulatedCluster) open(_ context.Context, w container.Worker, _ container.Options) (fleet.Pool, error) {
	volumes := workspacetest.Volumes{Dir: filepath.Join(c.volumes, w.Name())}
	handle := func(ctx context.Context, spec container.Spec) (container.Result, error) {
		if workspacetest.IsCopy(spec) {
			return volumes.Copy(spec)
		}
		c.play(ctx, spec.Script)
		_, _ = io.WriteString(spec.Stdout, strings.Repeat("an answer\n", 100))
		if !changesAFile(spec.Script) {
			return container.Result{State: spec.State}, nil
		}
		path, _ := volumes.HostPath(spec.Mounts, filepath.Join(c.workspace, spec.Script))
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.WriteFile(path, []byte(spec.Script), 0o644)
		}
		return container.Result{State: spec.State}, err
	}
	return simulatedPool{
		&containertest.Runner{Remote: "it is simulated"}, w.(*containertest.Worker).Serve(handle), volumes,
	}, nil
}

func changesAFile(task string) bool { return strings.HasSuffix(task, "0") }

// simulatedPool keeps no record of its calls, which would count as the host's memory.
type simulatedPool struct {
	*containertest.Runner
	handle  containertest.Handler
	volumes workspacetest.Volumes
}

func (p simulatedPool) Run(ctx context.Context, spec container.Spec) (container.Result, error) {
	return p.handle(ctx, spec)
}

func (simulatedPool) Prewarm([]container.Mount) (cancel func()) { return func() {} }

func (p simulatedPool) Release(volumes []container.Mount) {
	for _, m := range volumes {
		_ = os.RemoveAll(filepath.Join(p.volumes.Dir, m.Source))
	}
}

// Each task has a copy of a git repository, and one in ten adds a file. The first is the slowest, so that all others
// wait to land, and the first worker is lost half way.
func TestScaleMapOnSimulatedWorkers(t *testing.T) {
	if os.Getenv("NESTBOX_SUITE") != "scale" {
		t.Skip("it belongs to the suite scale")
	}
	const workers, maxMemory = 100, 500e6
	w := newWorld(t)
	w.check(os.WriteFile(filepath.Join(w.dir, "README"), []byte("text\n"), 0o644))
	git := exec.Command("sh", "-c", "git init -q --template= && git add . && "+
		"git -c user.name=a -c user.email=a@example.com commit -qm first")
	git.Dir = w.dir
	w.check(git.Run())
	var tasks []string
	for i := range *simulatedTasks {
		tasks = append(tasks, fmt.Sprintf("%d/%d", i/100, i))
	}
	c := &simulatedCluster{volumes: t.TempDir(), workspace: w.dir}
	full, lastBegun := make(chan struct{}), make(chan struct{})
	go func() {
		for c.Peak() < workers && t.Context().Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
		close(full)
	}()
	markLast := sync.OnceFunc(func() { close(lastBegun) })
	c.play = func(ctx context.Context, task string) {
		awaited := full
		switch task {
		case tasks[0]:
			awaited = lastBegun
		case tasks[len(tasks)/2]:
			lose(c.Started()[0])
		case tasks[len(tasks)-1]:
			markLast()
		}
		select {
		case <-awaited:
		case <-ctx.Done():
		}
	}
	options := Options{Workspace: w.dir, StateDir: w.state, PlainCopies: true, cluster: c}
	options.Sandbox.Engine.Address, options.Sandbox.Engine.Workers = "kubernetes", workers
	r, err := start(t.Context(), options, nil)
	w.check(err)
	began, rows := time.Now(), 0
	var worked time.Duration
	err = r.Map(t.Context(), Fanout{Tasks: tasks, Exec: true}, func(result TaskResult) error {
		if rows == 0 {
			worked = time.Since(began)
		}
		if result.Task != tasks[rows] || result.Status != "ok" {
			return fmt.Errorf("row %d is %+v", rows, result)
		}
		rows++
		return nil
	})
	took := time.Since(began)
	w.check(errors.Join(err, r.End(err)))
	var usage syscall.Rusage
	w.check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	memory := usage.Maxrss
	if runtime.GOOS == "linux" {
		memory *= 1024
	}
	t.Logf("%d tasks on %d workers: %v of work, %v of landing, %v of CPU, %d MB", rows, c.Peak(), worked,
		took-worked, time.Duration(usage.Utime.Nano()+usage.Stime.Nano()), memory/1e6)
	if memory > maxMemory || c.Peak() != workers || len(eventsOf[*journal.AgentLost](w, r)) == 0 {
		t.Error("the memory is over its limit, or the workers were not all used, or none was lost")
	}
	for _, task := range tasks {
		if changesAFile(task) {
			w.wantFile(task, task)
		}
	}
}
