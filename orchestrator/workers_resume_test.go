package orchestrator

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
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
				"connect " + address + "; echo a >> a", c.command + "; if turn; then hang; fi; echo b >> b", "echo c >> c",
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
