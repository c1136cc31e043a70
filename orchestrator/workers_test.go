package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/workspacetest"
)

// fakeCluster gives each worker a world with volumes of its own. There `hang` asks onHang what becomes of the worker.
type fakeCluster struct {
	containertest.Workers
	world  *world
	onHang func(w *containertest.Worker)
	// onOpen, if set, gets each worker as it starts.
	onOpen func(w *containertest.Worker) error
	// onRun, if set, is called as a container starts.
	onRun func(w *containertest.Worker, spec container.Spec)
}

func (c *fakeCluster) Close(context.Context) error { return nil }

func (c *fakeCluster) open(_ context.Context, started container.Worker, _ container.Options) (fleet.Pool, error) {
	worker, own := started.(*containertest.Worker), *c.world
	if c.onOpen != nil {
		if err := c.onOpen(worker); err != nil {
			return nil, err
		}
	}
	own.volumes = workspacetest.Volumes{Dir: c.world.TempDir()}
	own.onHang = func() { c.onHang(worker) }
	handle := func(ctx context.Context, spec container.Spec) (container.Result, error) {
		if c.onRun != nil {
			c.onRun(worker, spec)
		}
		return own.handle(ctx, spec)
	}
	return &containertest.Runner{Remote: "it is a worker", Handle: worker.Serve(handle)}, nil
}

func (w *world) startOnWorkers(script string, workers int, c *fakeCluster, options Options) *Run {
	w.Helper()
	c.world, options.cluster = w, c
	options.Sandbox.Engine.Address, options.Sandbox.Engine.Workers = "kubernetes", workers
	var err error
	if script != "" {
		options.Model, err = NewModel(w.model(script))
		w.check(err)
	}
	options.Workspace, options.StateDir, options.PlainCopies = w.dir, w.state, true
	r, err := start(w.Context(), options, nil)
	w.check(err)
	w.Cleanup(func() {
		if c.Live() > 0 {
			w.check(r.End(r.Err()))
		}
		if c.Live() > 0 || c.Peak() > workers {
			w.Errorf("%d workers are left, and there were up to %d of %d", c.Live(), c.Peak(), workers)
		}
	})
	return r
}

func (w *world) mapOn(r *Run, tasks Fanout) (statuses string, results []TaskResult, err error) {
	err = r.Map(w.Context(), tasks, func(result TaskResult) error {
		statuses, results = statuses+result.Status+" ", append(results, result)
		return nil
	})
	return strings.TrimSpace(statuses), results, err
}

// once makes `turn` succeed the first time alone, so that `turn && hang` meets its fate once.
func (w *world) once() {
	var turns atomic.Int64
	w.onTurn = func() int { return int(min(turns.Add(1)-1, 1)) }
}

func lose(w *containertest.Worker) { w.Lose(errors.New("it was evicted")) }

func appending(count int) (tasks []string) {
	for i := range count {
		tasks = append(tasks, fmt.Sprintf("echo %d >> f%[1]d", i))
	}
	return tasks
}

func TestAMapSurvivesTheLossOfEachWorker(t *testing.T) {
	for name, options := range map[string]Options{
		"plain": {}, "review": {Review: true}, "checked": {Check: Check{Until: "true"}},
		"attempts": {Check: Check{Until: "true", Attempts: 2, Pick: "smallest"}},
	} {
		for victim := range 2 {
			t.Run(name+strconv.Itoa(victim), func(t *testing.T) {
				w, c := newWorld(t), &fakeCluster{}
				w.once()
				c.onHang = func(own *containertest.Worker) {
					lose(c.Started()[min(victim, len(c.Started())-1)])
					lose(own)
				}
				options.Budget.Parallel = 4
				r, tasks := w.startOnWorkers("", 2, c, options), appending(8)
				tasks[5] += "; if turn; then hang; fi"
				statuses, _, err := w.mapOn(r, Fanout{Tasks: tasks, Exec: true})
				w.check(err)
				w.wantIn(statuses, "ok ok ok ok ok ok ok ok")
				if lost := eventsOf[*journal.AgentLost](w, r); len(lost) == 0 || !lost[0].Again {
					t.Errorf("the journal has these losses: %+v", lost)
				}
				w.check(r.End(nil))
				if options.Review {
					all := eventsOf[*journal.Changes](w, r)
					if last := all[len(all)-1]; last.Agent != journal.Root || last.Added != 8 || last.Interim {
						t.Errorf("the review ends with %+v", last)
					}
					return
				}
				for i := range tasks {
					w.wantFile("f"+strconv.Itoa(i), strconv.Itoa(i))
				}
			})
		}
	}
}

func TestACutLinkKeepsTheWorker(t *testing.T) {
	w, c := newWorld(t), &fakeCluster{onHang: (*containertest.Worker).Cut}
	w.once()
	r := w.startOnWorkers("", 1, c, Options{})
	_, _, err := w.mapOn(r, Fanout{Tasks: []string{"echo a >> a; if turn; then hang; fi", "echo b >> b"}, Exec: true})
	w.check(err)
	w.wantFile("a", "a")
	w.wantFile("b", "b")
	if len(c.Started()) != 1 {
		t.Errorf("%d workers were started", len(c.Started()))
	}
}

func TestATaskThatKillsEveryWorkerIsGivenUp(t *testing.T) {
	w, c := newWorld(t), &fakeCluster{onHang: lose}
	r := w.startOnWorkers("", 1, c, Options{Budget: Budget{Parallel: 1}})
	statuses, results, err := w.mapOn(r, Fanout{Tasks: []string{"hang", "echo b > b"}, Exec: true})
	w.wantIn(statuses+" "+results[0].Error+" "+fmt.Sprint(err), "failed ok", "evicted", "4 tries", "--repeat-lost")
	w.wantFile("b", "b")
	w.check(r.End(err))

	c = &fakeCluster{onHang: lose}
	r = w.startOnWorkers("", 1, c, Options{Budget: Budget{Parallel: 1}})
	_, _, err = w.mapOn(r, Fanout{Tasks: slices.Repeat([]string{"hang"}, 20), Exec: true})
	w.wantError(err, ErrSandbox, "5 tasks in a row")
}

func TestAMapThatGetsNoMoreWorkersCanBeResumed(t *testing.T) {
	for _, check := range []Check{{}, {Until: "true", Attempts: 2}} {
		w, c := newWorld(t), &fakeCluster{onHang: lose}
		w.once()
		c.onOpen = func(worker *containertest.Worker) error {
			if len(c.Started()) > 1 {
				return &fleet.Failure{Worker: worker.Name(), Why: "no space left"}
			}
			return nil
		}
		options, tasks := Options{Budget: Budget{Parallel: 1}, Check: check}, appending(3)
		tasks[0] += "; if turn; then hang; fi"
		r := w.startOnWorkers("", 1, c, options)
		_, _, err := w.mapOn(r, Fanout{Tasks: tasks, Exec: true})
		w.wantError(err, ErrSandbox, "no space left")
		w.check(r.End(err))
		options.Resume = w.journalOf(r)
		_, _, err = w.mapOn(w.startOnWorkers("", 1, &fakeCluster{}, options), Fanout{})
		w.check(err)
		for i := range tasks {
			w.wantFile("f"+strconv.Itoa(i), strconv.Itoa(i))
		}
	}
}

func TestATaskThatUsedTheNetworkIsRepeatedOnlyIfAsked(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	network := Network{Allow: []string{server.Listener.Addr().String()}}
	connects := "connect " + network.Allow[0] + "; echo a >> a; if turn; then hang; fi"
	tasks := Fanout{Tasks: []string{connects, "echo b >> b"}, Exec: true}
	w := newWorld(t)
	w.once()
	r := w.startOnWorkers("", 2, &fakeCluster{onHang: lose}, Options{Network: network})
	statuses, results, err := w.mapOn(r, tasks)
	w.wantIn(statuses+" "+results[0].Error, "failed ok", "had used the network", "--repeat-lost")
	w.wantFile("a", "missing")
	w.check(r.End(err))

	for _, asked := range []bool{false, true} {
		options := Options{Network: network, Resume: w.journalOf(r), RepeatLost: asked}
		r = w.startOnWorkers("", 2, &fakeCluster{}, options)
		_, _, err = w.mapOn(r, Fanout{})
		if (err == nil) != asked {
			t.Errorf("with RepeatLost %v, the resumed map ends with %v", asked, err)
		}
		w.check(r.End(err))
	}
	w.wantFile("a", "a")
	w.wantFile("b", "b")

	w = newWorld(t)
	w.once()
	r = w.startOnWorkers("", 2, &fakeCluster{onHang: lose}, Options{Network: network, RepeatLost: true})
	_, _, err = w.mapOn(r, tasks)
	w.check(err)
	w.wantFile("a", "a")
}

func TestAMapMakesDoWithTheWorkersThatItGets(t *testing.T) {
	w, c := newWorld(t), &fakeCluster{Workers: containertest.Workers{Quota: 1}}
	waited := make(chan struct{})
	c.OnWait = sync.OnceFunc(func() { close(waited) })
	w.onTurn = func() int {
		<-waited
		return 0
	}
	r := w.startOnWorkers("", 3, c, Options{Budget: Budget{Parallel: 6}})
	_, _, err := w.mapOn(r, Fanout{Tasks: slices.Repeat([]string{"turn"}, 9), Exec: true})
	w.check(err)
	notices := eventsOf[*journal.Notice](w, r)
	told := slices.DeleteFunc(notices, func(n *journal.Notice) bool { return !strings.Contains(n.Text, "quota") })
	if len(told) != 1 {
		t.Errorf("the user is told %d times of the quota", len(told))
	}
}

func TestASlowFirstTaskHoldsNoOtherWorker(t *testing.T) {
	w, c := newWorld(t), &fakeCluster{}
	var arrived sync.WaitGroup
	arrived.Add(4)
	var turns atomic.Int64
	w.onTurn = func() int {
		if turns.Add(1) <= 4 {
			arrived.Done()
			arrived.Wait()
			return 0
		}
		// The home and this task's own stay.
		for deadline := time.Now().Add(time.Minute); c.Live() > 2 && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		return max(c.Live()-2, 0)
	}
	r := w.startOnWorkers("", 4, c, Options{Budget: Budget{Parallel: 4}, workerIdle: 200 * time.Millisecond})
	tasks := []string{"turn; turn", "turn; echo > b", "turn; echo > c", "turn; echo > d"}
	_, _, err := w.mapOn(r, Fanout{Tasks: tasks, Exec: true})
	w.check(err)
	if c.Peak() != 4 {
		t.Errorf("there were up to %d workers", c.Peak())
	}
}

func TestReadOnlyTasksAreSpreadAndRepeated(t *testing.T) {
	w := newWorld(t)
	w.once()
	w.check(os.WriteFile(w.dir+"/a", []byte("text\n"), 0o644))
	r := w.startOnWorkers("", 2, &fakeCluster{onHang: lose}, Options{ReadOnly: true})
	statuses, results, _ := w.mapOn(r, Fanout{Exec: true, Tasks: []string{
		"if turn; then hang; fi; read line < a; echo $line", "echo > b",
	}})
	w.wantIn(statuses+" "+results[0].Answer, "ok failed text")
}

func TestASharedMapGoesOnWithoutTheTasksOfALostWorker(t *testing.T) {
	for name, options := range map[string]Options{
		"synced": {}, "review": {Review: true}, "checked": {Check: Check{Until: "true"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.once()
			options.Budget.Parallel = 1
			r, tasks := w.startOnWorkers("", 2, &fakeCluster{onHang: lose}, options), appending(3)
			tasks[1] += "; if turn; then hang; fi"
			tasks[2] = "read line < f0 && " + tasks[2]
			statuses, results, err := w.mapOn(r, Fanout{Tasks: tasks, Exec: true, Shared: true})
			w.wantIn(statuses+" "+results[1].Error, "ok failed ok", "evicted", "--repeat-lost")
			w.check(errors.Join(r.Err(), r.End(err)))
			options.Resume, options.RepeatLost = w.journalOf(r), true
			r = w.startOnWorkers("", 2, &fakeCluster{}, options)
			_, _, err = w.mapOn(r, Fanout{})
			w.check(err)
			if options.Review {
				if all := eventsOf[*journal.Changes](w, r); all[len(all)-1].Added != 3 {
					t.Errorf("the review ends with %+v", all[len(all)-1])
				}
				return
			}
			for i := range tasks {
				w.wantFile("f"+strconv.Itoa(i), strconv.Itoa(i))
			}
		})
	}
}

func TestASharedTaskIsOKOnlyIfItsChangesWereFetched(t *testing.T) {
	w, c := newWorld(t), &fakeCluster{}
	var reads atomic.Int64
	c.onRun = func(worker *containertest.Worker, spec container.Spec) {
		if slices.Contains(spec.Argv, "read") && reads.Add(1) == 3 {
			lose(worker)
		}
	}
	r, tasks := w.startOnWorkers("", 1, c, Options{Budget: Budget{Parallel: 4}}), appending(24)
	statuses, results, _ := w.mapOn(r, Fanout{Tasks: tasks, Exec: true, Shared: true})
	w.check(r.Err())
	if failed := strings.Count(statuses, "failed"); failed == 0 || failed > 4 {
		t.Errorf("the statuses are %s", statuses)
	}
	for i, result := range results {
		if result.Status == "ok" {
			w.wantFile("f"+strconv.Itoa(i), strconv.Itoa(i))
		}
	}
}

func TestASharedMapEndsIfItLosesEveryWorker(t *testing.T) {
	w := newWorld(t)
	r := w.startOnWorkers("", 1, &fakeCluster{onHang: lose}, Options{Budget: Budget{Parallel: 1}})
	_, _, err := w.mapOn(r, Fanout{Tasks: slices.Repeat([]string{"hang"}, 20), Exec: true, Shared: true})
	w.wantError(err, ErrSandbox, "6 workers in a row")
}

func TestAResumeDoesTheSharedTasksThatAWorkerHasFailed(t *testing.T) {
	const script = `task first
		$ if turn; then hang; fi; echo a >> a
		= done
		task second
		$ echo b >> b
		= done`
	for _, lostEarly := range []bool{false, true} {
		w, c := newWorld(t), &fakeCluster{onHang: (*containertest.Worker).Cut}
		w.once()
		options := Options{Budget: Budget{Parallel: 1}}
		if lostEarly {
			w.onTurn = func() int { return 1 }
			c.onRun = func(worker *containertest.Worker, spec container.Spec) {
				if slices.Contains(spec.Argv, protocol.ModeLoop) {
					lose(worker)
				}
			}
		}
		r := w.startOnWorkers(script, 1, c, options)
		_, _, err := w.mapOn(r, Fanout{Tasks: []string{"first", "second"}, Shared: true})
		w.wantIn(fmt.Sprint(err), "nestbox resume --repeat-lost")
		w.check(r.End(err))
		options.Resume, options.RepeatLost = w.journalOf(r), true
		_, _, err = w.mapOn(w.startOnWorkers(script, 1, &fakeCluster{}, options), Fanout{})
		w.check(err)
		w.wantFile("a", "a")
		w.wantFile("b", "b")
	}
}

func TestTheEnvironmentIsMadeAgainIfTheFirstWorkerIsLost(t *testing.T) {
	options := Options{Environment: Environment{Start: []string{"echo up >> log; if turn; then hang; fi"}}}
	for _, whileOpening := range []bool{false, true} {
		w, c := newWorld(t), &fakeCluster{onHang: lose}
		w.once()
		if whileOpening {
			w.onTurn = func() int { return 1 }
			c.onOpen = func(worker *containertest.Worker) error {
				if len(c.Started()) > 1 {
					return nil
				}
				lose(worker)
				return errors.New("the pull was cut short")
			}
		}
		r := w.startOnWorkers("", 1, c, options)
		_, err := r.Exec(w.Context(), Command{Argv: []string{"echo a >> log"}})
		w.check(err)
		w.wantFile("log", "up\na")
		if len(c.Started()) != 2 {
			t.Errorf("%d workers were started", len(c.Started()))
		}
	}

	w := newWorld(t)
	c := &fakeCluster{world: w, onHang: lose}
	w.onTurn = func() int { return 0 }
	options.Workspace, options.StateDir, options.PlainCopies, options.cluster = w.dir, w.state, true, c
	options.Sandbox.Engine.Address = "kubernetes"
	_, err := start(w.Context(), options, nil)
	w.wantError(err, ErrSandbox, "evicted")
	if c.Live() > 0 || len(c.Started()) > maxFirstWorkers+1 {
		t.Errorf("%d workers were started, and %d are left", len(c.Started()), c.Live())
	}
}

func TestAResumeMergesWhatAReviewsWorkerCouldNotTake(t *testing.T) {
	w, c := newWorld(t), &fakeCluster{}
	var worked atomic.Bool
	w.onTurn = func() int {
		worked.Store(true)
		return 0
	}
	c.onRun = func(worker *containertest.Worker, spec container.Spec) {
		if worked.Load() && workspacetest.IsCopy(spec) && slices.Contains(spec.Argv, "write") {
			worker.Cut()
		}
	}
	options := Options{Review: true}
	r := w.startOnWorkers("", 1, c, options)
	_, _, err := w.mapOn(r, Fanout{Tasks: []string{"echo a > a; turn"}, Exec: true})
	w.wantError(err, ErrSandbox, "nestbox resume")
	w.check(r.End(err))
	options.Resume = w.journalOf(r)
	r = w.startOnWorkers("", 1, &fakeCluster{}, options)
	_, _, err = w.mapOn(r, Fanout{})
	w.check(err)
	if all := eventsOf[*journal.Changes](w, r); all[len(all)-1].Added != 1 {
		t.Errorf("the review ends with %+v", all[len(all)-1])
	}
}

func TestNothingIsHeldOnAWorker(t *testing.T) {
	w, c := newWorld(t), &fakeCluster{}
	var r *Run
	w.onTurn = func() int {
		if items, _ := pending.New(w.state, r.ID(), pending.Origin{}).Items(); len(items) > 0 {
			return 1
		}
		return 0
	}
	r = w.startOnWorkers("", 1, c, Options{})
	_, _, err := w.mapOn(r, Fanout{Tasks: []string{"turn"}, Exec: true})
	w.check(err)
}

func TestCommitsThatCannotBeImportedOutlastTheWorker(t *testing.T) {
	w := newWorld(t)
	w.check(exec.Command("git", "init", "-q", w.dir).Run())
	r := w.startOnWorkers("", 1, &fakeCluster{}, Options{})
	// The fake has no git, so each import fails.
	_, err := r.Exec(w.Context(), Command{Argv: []string{"echo " + strings.Repeat("a", 40) + " > .git/refs/heads/new"}})
	w.check(err)
	w.check(r.End(nil))
	if waiting := pending.Of(w.state, r.ID()); !waiting.Has(pending.CommitsOf(journal.Root)) {
		t.Errorf("this is waiting: %v", waiting)
	}
	_, err = os.Stat(filepath.Join(pending.Root(w.state), r.ID(), "git/root/refs/heads/new"))
	w.check(err)
}

func TestAnOversizedGitDirectoryOutlastsTheWorker(t *testing.T) {
	large := strings.Repeat("x", 100_000)
	script := "echo " + large + " > .git/refs/heads/large"
	for _, agent := range []string{journal.Root, "1"} {
		w := newWorld(t)
		w.check(exec.Command("git", "init", "-q", w.dir).Run())
		r := w.startOnWorkers("", 1, &fakeCluster{}, Options{Undo: Undo{Size: 50_000}})
		var err error
		if agent == journal.Root {
			_, err = r.Exec(w.Context(), Command{Argv: []string{script}})
		} else {
			_, _, err = w.mapOn(r, Fanout{Tasks: []string{script}, Exec: true})
		}
		w.check(errors.Join(err, r.End(err)))
		if waiting := pending.Of(w.state, r.ID()); !waiting.Has(pending.CommitsOf(agent)) {
			t.Errorf("this is waiting: %v", waiting)
		}
		got, err := os.ReadFile(filepath.Join(pending.Root(w.state), r.ID(), "git", agent, "refs/heads/large"))
		if err != nil || string(got) != large+"\n" {
			t.Errorf("%d bytes of %s are left: %v", len(got), agent, err)
		}
	}
}

func TestWorkFailsIfItsGitDirectoryEndsWithTheWorker(t *testing.T) {
	w, c := newWorld(t), &fakeCluster{}
	w.check(exec.Command("git", "init", "-q", w.dir).Run())
	c.onRun = func(worker *containertest.Worker, spec container.Spec) {
		if slices.Contains(spec.Argv, "read") && spec.Mounts[0].Source == "root-git" {
			worker.Cut()
		}
	}
	r := w.startOnWorkers("", 1, c, Options{})
	_, err := r.Exec(w.Context(), Command{Argv: []string{"echo a > .git/refs/heads/new"}})
	w.wantIn(fmt.Sprint(err), "cannot bring over what git did")
	w.check(r.End(err))
}

func TestAnOversizedCopyOutlastsTheWorker(t *testing.T) {
	large := strings.Repeat("x", 20_000)
	for _, c := range []struct{ script, file, content string }{
		{"echo " + large + " > data", "data", large},
		{"for ((i = 0; i < 1200; i++)); do echo $i > data$i; done", "data1199", "1199"},
	} {
		for kind, agent := range map[string]string{"task": "1", "review": "", "synced": ""} {
			w, script := newWorld(t), "echo a > a; "+c.script
			options := Options{Review: kind == "review", Undo: Undo{Size: 10_000}}
			r := w.startOnWorkers("", 1, &fakeCluster{}, options)
			var err error
			if kind == "task" {
				_, _, err = w.mapOn(r, Fanout{Tasks: []string{script}, Exec: true})
			} else {
				_, err = r.Exec(w.Context(), Command{Argv: []string{script}})
			}
			w.check(r.End(err))
			told := slices.ContainsFunc(eventsOf[*journal.Notice](w, r), func(n *journal.Notice) bool {
				return strings.HasSuffix(n.Text, "kept on this machine for `nestbox apply`")
			})
			if err == nil || !told {
				t.Errorf("%s: told is %v, and the error is %v", kind, told, err)
			}
			w.wantFile("a", "missing")
			record, err := undo.Load(w.state, r.ID())
			w.check(err)
			w.check(record.Open())
			w.check(record.Apply(w.Context(), agent, nil))
			record.Close()
			w.wantFile("a", "a")
			w.wantFile(c.file, c.content)
		}
	}
}

func TestATasksChangesAreKeptWhenTheSandboxEndsTheRun(t *testing.T) {
	w, c := newWorld(t), &fakeCluster{}
	r := w.startOnWorkers("", 1, c, Options{})
	c.onHang = func(*containertest.Worker) { r.life.Fail(run.SandboxError(errors.New("no further worker"))) }
	_, results, err := w.mapOn(r, Fanout{Tasks: []string{"echo a > a; hang"}, Exec: true})
	w.wantError(err, ErrSandbox, "no further worker")
	if !slices.Equal(results[0].FilesChanged, []string{"a"}) {
		t.Errorf("these are kept: %q", results[0].FilesChanged)
	}
}

func TestALostExecIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	r := w.startOnWorkers("", 1, &fakeCluster{onHang: lose}, Options{})
	_, err := r.Exec(w.Context(), Command{Argv: []string{"echo a >> a"}})
	w.check(err)
	_, err = r.Exec(w.Context(), Command{Argv: []string{"echo b >> a; hang"}})
	w.wantError(err, ErrSandbox, "evicted")
	_, err = r.Exec(w.Context(), Command{Argv: []string{"echo c >> a"}})
	w.check(err)
	w.wantFile("a", "a\nc")
}

func TestTheRootGoesOnWhenItsWorkerIsLost(t *testing.T) {
	const script = `task go
		$ echo a >> a
		$ echo b >> a; hang
		$ read line < a; echo "it has $line"; echo c >> a
		= {all}`
	for _, review := range []bool{false, true} {
		w, c := newWorld(t), &fakeCluster{onHang: lose}
		r := w.startOnWorkers(script, 1, c, Options{Review: review})
		w.turn(r, "go", "it was evicted", "may have had effects", "commands now run on another", "it has a")
		if ran, _ := r.supervisor.Executor.Counts(); ran != 3 {
			t.Errorf("%d commands ran", ran)
		}
		w.check(r.End(nil))
		if !review {
			w.wantFile("a", "a\nc")
			continue
		}
		w.wantFile("a", "missing")
		// The first is all that a run which is killed leaves.
		if kept := eventsOf[*journal.Changes](w, r); !kept[0].Interim || kept[0].Added != 1 {
			t.Errorf("the first changes on record are %+v", kept[0])
		}
	}
}

func TestTheRootsStepsAreFetchedHoweverLargeAndWithoutUndo(t *testing.T) {
	const script = `task go
		$ for ((i = 0; i < 2001; i++)); do echo > f$i; done
		$ echo a > a
		$ hang
		= done`
	for _, off := range []bool{false, true} {
		w := newWorld(t)
		r := w.startOnWorkers(script, 1, &fakeCluster{onHang: lose}, Options{Undo: Undo{Off: off}})
		_, _ = r.Turn(w.Context(), "go")
		w.wantFile("a", "a")
	}
}

func TestTheRootsStepsOutlastItsWorkerAfterAConflict(t *testing.T) {
	const script = `task go
		$ echo agent > a; turn
		$ echo later > b
		$ hang
		$ read line < b; echo "it has $line"; echo user > a
		= {all}`
	w := newWorld(t)
	w.onTurn = func() int {
		w.write("a", "user\n")
		return 0
	}
	w.turn(w.startOnWorkers(script, 1, &fakeCluster{onHang: lose}, Options{}), "go", "it has later")
	w.wantFile("b", "later")
}

func TestALostAgentStartsAgainWithItsSubagentsAndIsReplayed(t *testing.T) {
	const script = `task top
		$ echo a >> a; agent --private below
		$ if turn; then hang; fi
		= done
		task below
		$ echo b >> b
		= below is done`
	w, c := newWorld(t), &fakeCluster{onHang: lose}
	w.once()
	r := w.startOnWorkers(script, 3, c, Options{})
	_, _, err := w.mapOn(r, Fanout{Tasks: []string{"top"}})
	w.check(err)
	w.wantFile("a", "a")
	w.wantFile("b", "b")
	if len(c.Started()) != 2 {
		t.Errorf("one task and its subagents took %d workers", len(c.Started()))
	}
	w.check(r.End(nil))

	// The second replay loses a worker itself.
	for _, lost := range []bool{false, true} {
		w.check(errors.Join(os.Remove(w.dir+"/a"), os.Remove(w.dir+"/b")))
		if lost {
			w.once()
		}
		replay := w.startOnWorkers("", 1, &fakeCluster{onHang: lose}, Options{Replay: w.journalOf(r)})
		_, _, err = w.mapOn(replay, Fanout{})
		for _, difference := range eventsOf[*journal.Difference](w, replay) {
			t.Errorf("%+v", difference)
		}
		w.check(err)
		w.wantFile("a", "a")
		w.check(replay.End(nil))
	}
}

func TestTheRootsAttemptsAreRepeated(t *testing.T) {
	const script = `task work*
		$ echo a >> a; if turn; then hang; fi
		= worked`
	w := newWorld(t)
	w.once()
	r := w.startOnWorkers(script, 1, &fakeCluster{onHang: lose}, Options{Check: Check{Until: "true", Attempts: 2}})
	w.turn(r, "work", "worked")
	w.wantFile("a", "a")
}

func TestLongAnswersWaitOutsideMemory(t *testing.T) {
	w := newWorld(t)
	long := []string{strings.Repeat("a", 5000), "short", strings.Repeat("c", 9000)}
	var tasks []string
	for i, answer := range long {
		tasks = append(tasks, fmt.Sprintf("echo %s; echo > f%d", answer, i))
	}
	r := w.startOnWorkers("", 2, &fakeCluster{}, Options{Check: Check{Until: "true"}})
	_, results, err := w.mapOn(r, Fanout{Tasks: tasks, Exec: true})
	w.check(err)
	for i, result := range results {
		if result.Answer != long[i] {
			t.Errorf("answer %d has %d bytes", i, len(result.Answer))
		}
	}
	for _, record := range eventsOf[*journal.MapTask](w, r) {
		if record.Answer != long[record.Index] {
			t.Errorf("a record of task %d has %d bytes", record.Index, len(record.Answer))
		}
	}
}
