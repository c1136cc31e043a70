package orchestrator

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/workspacetest"
)

// inDirs returns shell tasks, each written as "DIR: SCRIPT", and makes their directories in the workspace.
func (w *world) inDirs(tasks ...string) Fanout {
	fanout := Fanout{Exec: true}
	for _, task := range tasks {
		dir, script, _ := strings.Cut(task, ": ")
		w.check(os.MkdirAll(filepath.Join(w.dir, dir), 0o755))
		fanout.Rows = append(fanout.Rows, Row{Dir: dir, Task: script})
	}
	return fanout
}

// mapDirs is MapDirs with a fake runner for each directory.
func (w *world) mapDirs(ctx context.Context, options Options, tasks Fanout) (rows []TaskResult, err error) {
	options.Workspace, options.StateDir, options.PlainCopies = w.dir, w.state, true
	d := &dirsRun{options: options.withDefaults(), open: func(_ context.Context, o container.Options) (pool, error) {
		inner := *w
		inner.dir, inner.volumes = o.Project, workspacetest.Volumes{Dir: w.TempDir()}
		return &containertest.Runner{Handle: inner.handle}, nil
	}}
	err = d.run(ctx, tasks, func(string) (Options, error) { return options, nil }, func(row TaskResult) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// lastDirsRun returns the path of the journal of the last MapDirs.
func (w *world) lastDirsRun() string {
	last, err := journal.Last(w.state, func(start *journal.RunStart) bool { return start.Kind == journal.KindDirs })
	w.check(err)
	return journal.Path(w.state, last.Run)
}

func (w *world) wantInDirs(want map[string]string) {
	w.Helper()
	for name, text := range want {
		if got, _ := os.ReadFile(filepath.Join(w.dir, name)); string(got) != text {
			w.Errorf("%s holds %q, want %q", name, got, text)
		}
	}
}

func TestEachDirectoryHasARunOfItsOwn(t *testing.T) {
	w := newWorld(t)
	tasks := w.inDirs("a: echo 1 >f", "b: echo 2 >f", "./a/: echo 3 >f", "b: echo 4 >g; false")
	tasks.Retry = true
	rows, err := w.mapDirs(w.Context(), Options{}, tasks)
	if err == nil || !strings.Contains(err.Error(), "of 4 tasks, 1 failed") {
		t.Errorf("got %v", err)
	}
	// The third conflicts with the first, and its retry must not take the id of a task of b.
	w.wantRows(rows, "1 ok", "2 ok", "7 ok", "4 failed")
	w.wantInDirs(map[string]string{"a/f": "3\n", "b/f": "2\n", "b/g": ""})
	if rows[2].Dir != w.dir+"/a" || rows[0].Run != rows[2].Run || rows[0].Run == rows[1].Run {
		t.Errorf("the rows are %+v", rows)
	}

	// The run above lies around both directories, and must not pass for another writer of them.
	record, err := undo.Load(w.state, rows[0].Run)
	w.check(err)
	w.check(record.Open())
	defer record.Close()
	w.check(record.Undo(w.Context(), undo.Options{}))
	w.wantInDirs(map[string]string{"a/f": "", "b/f": "2\n"})
}

func TestDirectoriesShareTheSlots(t *testing.T) {
	w := newWorld(t)
	var atWork, most atomic.Int64
	w.onTurn = func() int {
		most.Store(max(most.Load(), atWork.Add(1)))
		time.Sleep(50 * time.Millisecond)
		atWork.Add(-1)
		return 0
	}
	tasks := w.inDirs("a: turn", "b: turn", "b: turn", "b: turn", "c: turn", "c: turn")
	_, err := w.mapDirs(w.Context(), Options{Budget: Budget{Parallel: 2}}, tasks)
	if err != nil || most.Load() > 2 {
		t.Errorf("%d tasks worked at once, with %v", most.Load(), err)
	}
}

func TestDirectoriesShareTheBudgetAndAResumeDoesTheRest(t *testing.T) {
	w := newWorld(t)
	model, err := NewModel(w.model("task note\n$ echo x >>log\n= done"))
	w.check(err)
	tasks := w.inDirs("a: note", "b: note", "c: note")
	tasks.Exec = false
	one, err := w.mapDirs(w.Context(), Options{Model: model}, Fanout{Rows: w.inDirs("z: note").Rows})
	w.check(err)

	// Each task fits in the budget by itself.
	budget := Budget{Parallel: 1, Tokens: one[0].Tokens + 1}
	options := Options{Model: model, Budget: budget, Secrets: Secrets{Mask: []string{"private"}}}
	rows, err := w.mapDirs(w.Context(), options, tasks)
	if !errors.Is(err, ErrBudget) {
		t.Errorf("got %v", err)
	}
	w.wantRows(rows, "1 ok", "2 failed", "3 failed")

	rows, err = w.mapDirs(w.Context(), Options{Model: model, Resume: w.lastDirsRun()}, Fanout{})
	w.check(err)
	w.wantRows(rows, "1 ok", "2 ok", "3 ok")
	w.wantInDirs(map[string]string{"a/log": "x\n", "b/log": "x\n", "c/log": "x\n"})
	if masks := journal.StartOf(w.state, rows[2].Run).Policy.Mask; len(masks) != 1 {
		t.Errorf("a directory that the resume began has the masks %q", masks)
	}
}

func TestAResumeDoesNotRepeatWhatADirectorysOwnResumeHasDone(t *testing.T) {
	w := newWorld(t)
	ctx, interrupt := context.WithCancel(w.Context())
	w.onHang, w.onTurn = interrupt, func() int { return 0 }
	rows, err := w.mapDirs(ctx, Options{Budget: Budget{Parallel: 1}},
		w.inDirs("a: turn && hang; echo x >>log", "b: echo x >>log", "gone: true"))
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	w.onTurn = func() int { return 1 }
	alone := *w
	alone.dir += "/a"
	r := alone.start("", Options{Resume: journal.Path(w.state, rows[0].Run)})
	_, err = alone.mapAll(r, Fanout{})
	w.check(errors.Join(err, r.End(nil), os.Remove(w.dir+"/gone")))

	rows, _ = w.mapDirs(w.Context(), Options{Resume: w.lastDirsRun()}, Fanout{})
	w.wantRows(rows, "1 ok", "2 ok", "3 failed")
	w.wantInDirs(map[string]string{"a/log": "x\n", "b/log": "x\n"})
}

func TestFailFastStopsTheLaterDirectories(t *testing.T) {
	w := newWorld(t)
	tasks := w.inDirs("a: echo 1 >f", "b: false", "c: hang", "d: hang")
	tasks.FailFast = true
	rows, err := w.mapDirs(w.Context(), Options{Budget: Budget{Parallel: 2}}, tasks)
	if err == nil || !strings.Contains(err.Error(), "of 4 tasks, 1 failed") {
		t.Errorf("got %v", err)
	}
	w.wantRows(rows, "1 ok", "2 failed", "3 failed", "4 failed")
	w.wantInDirs(map[string]string{"a/f": "1\n"})
}

func TestOneBadDirectoryKeepsAllFromStarting(t *testing.T) {
	w := newWorld(t)
	tasks := w.inDirs("a: echo 1 >f", "b/.git/hooks: true")
	_, err := w.mapDirs(w.Context(), Options{}, tasks)
	if ids, _ := journal.IDs(w.state); !errors.Is(err, ErrOptions) || len(ids) > 0 {
		t.Errorf("got %v, and the runs %q", err, ids)
	}
	if _, err := w.mapAll(w.start("", Options{}), tasks); !errors.Is(err, ErrOptions) {
		t.Errorf("Map took tasks with directories: %v", err)
	}
}
