package orchestrator

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/workspace"
)

// killedAt has `hang` save the journal as a kill would leave it, and call stop. It returns what puts that in place.
func (w *world) killedAt(r **Run, stop func()) (hang func(), restore func()) {
	var left []byte
	hang = func() {
		left, _ = os.ReadFile(w.journalOf(*r))
		stop()
	}
	return hang, func() { w.check(os.WriteFile(w.journalOf(*r), left, 0o600)) }
}

func TestAResumeAfterAKillRepeatsNoTaskThatUsedTheNetwork(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	address := server.Listener.Addr().String()
	script := "task below\n$ connect " + address + "\n= done"
	for name, c := range map[string]struct {
		command, statuses string
		plain, shared     bool
	}{
		"itself":       {command: "connect " + address, statuses: "ok failed ok"},
		"subagent":     {command: "agent below", statuses: "ok failed ok"},
		"shared":       {command: "connect " + address, statuses: "ok failed ok", shared: true},
		"refused":      {command: "connect 127.0.0.1:1", statuses: "ok ok ok"},
		"plain engine": {command: "connect " + address, statuses: "ok ok ok", plain: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.once()
			var r *Run
			hang, restore := w.killedAt(&r, func() { r.life.Fail(os.ErrClosed) })
			options := Options{Network: Network{Allow: []string{address}}, Budget: Budget{Parallel: 1}}
			begin := func() {
				if c.plain {
					w.onHang = hang
					r = w.start(script, options)
				} else {
					cluster := &fakeCluster{onHang: func(*containertest.Worker) { hang() }}
					r = w.startOnWorkers(script, 1, cluster, options)
				}
			}
			begin()
			_, _, err := w.mapOn(r, Fanout{Exec: true, Shared: c.shared, Tasks: []string{
				"connect " + address + "; echo a >> a",
				c.command + "; if turn; then hang; fi; echo b >> b",
				"echo c >> c",
			}})
			w.check(r.End(err))
			restore()

			// The second resume shows that the first has put the loss on record.
			for range 2 {
				options.Resume = w.journalOf(r)
				begin()
				statuses, results, err := w.mapOn(r, Fanout{})
				if statuses != c.statuses {
					t.Fatalf("the resumed map has the statuses %s, want %s", statuses, c.statuses)
				}
				if err != nil {
					w.wantIn(results[1].Error, "had used the network", "--repeat-lost")
					w.wantIn(err.Error(), "nestbox resume --repeat-lost")
					w.wantFile("b", "missing")
				}
				w.check(r.End(err))
			}
			options.Resume, options.RepeatLost = w.journalOf(r), true
			begin()
			_, _, err = w.mapOn(r, Fanout{})
			w.check(err)
			for _, name := range []string{"a", "b", "c"} {
				w.wantFile(name, name)
			}
			if starts := eventsOf[*journal.AgentStart](w, r); c.statuses != "ok ok ok" && starts[0].Row != 2 {
				t.Errorf("the task that is repeated has row %d", starts[0].Row)
			}
		})
	}
}

func TestTheRootsCommitsAreHeldAfterEachStep(t *testing.T) {
	commit := strings.Repeat("a", 40)
	script := "task go\n$ echo a > a; echo " + commit + " > .git/refs/heads/new\n$ turn\n= done"
	for name, options := range map[string]Options{
		"synced": {}, "review": {Review: true}, "no undo": {Undo: Undo{Off: true}},
	} {
		t.Run(name, func(t *testing.T) {
			w, left := newWorld(t), t.TempDir()
			w.check(exec.Command("git", "init", "-q", w.dir).Run())
			var r *Run
			var record workspace.Held
			var readErr error
			w.onTurn = func() int {
				record, readErr = pending.New(w.state, r.ID(), pending.Origin{}).Read(pending.CommitsOf(journal.Root))
				readErr = errors.Join(readErr, os.CopyFS(left, os.DirFS(filepath.Join(pending.Root(w.state), r.ID()))))
				return 0
			}
			r = w.startOnWorkers(script, 1, &fakeCluster{}, options)
			w.turn(r, "go", "done")
			w.check(errors.Join(readErr, r.End(nil)))
			git := record.Git
			got, err := os.ReadFile(filepath.Join(left, "git", git.Name, "refs/heads/new"))
			if err != nil || string(got) != commit+"\n" || git.KeepOnly != options.Review {
				t.Errorf("a kill would leave %q, and KeepOnly is %v: %v", got, git.KeepOnly, err)
			}
			if _, inStep := git.Fetched.Stamps["refs/heads/new"]; !inStep && !options.Review {
				t.Errorf("the record does not know of the commit: %v", git.Fetched.Stamps)
			}

			// The fake has no git, so the import fails where it is tried. There is no local engine to open.
			c, sent := &fakeCluster{world: w}, false
			c.onRun = func(_ *containertest.Worker, spec container.Spec) {
				if strings.Contains(spec.Script, "pack-objects") {
					sent = slices.ContainsFunc(spec.Mounts, func(m container.Mount) bool {
						return m.Source == git.Name+"-git"
					})
				}
			}
			options = Options{StateDir: w.state, PlainCopies: true, cluster: c}
			options.Sandbox.Engine.Address = "kubernetes"
			err = recoverRun(w.Context(), options.withDefaults(), Recovery{Run: r.ID()}, nil)
			w.wantIn(fmt.Sprint(err), "git in the sandbox ended with code", "still has work waiting")
			if !sent || c.Live() > 0 {
				t.Errorf("the git directory has reached a worker: %v, and %d are left", sent, c.Live())
			}
		})
	}
}
