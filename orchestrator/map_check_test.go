package orchestrator

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
)

// lacks is a check that fails once a file has been written.
func lacks(name string) string { return "! read line <" + name }

func (w *world) timesRun(script string) (count int) {
	for _, spec := range w.runner.Specs() {
		if spec.Script == script {
			count++
		}
	}
	return count
}

func TestATaskLandsOnlyIfItsCheckPassesOnTheMergedTree(t *testing.T) {
	w := newWorld(t)
	rows, err := w.mapAll(w.start("", Options{}), Fanout{Exec: true, Rows: []Row{
		{Task: "echo 1 >a", Until: "read line <a"},
		{Task: "echo 2 >b", Until: lacks("a")},
		{Task: "echo 3 >c", Until: "false"},
		{Task: "echo 4 >d", Until: "read line <d"},
	}})
	w.wantRows(rows, "1 ok", "2 unverified", "3 unverified", "4 ok")
	w.wantError(err, ErrUnverified, "of 4 tasks, 2 did not pass their check")
	w.wantIn(rows[1].Error, "passes alone, but not together")
	for name, want := range map[string]string{"a": "1", "b": "missing", "c": "missing", "d": "4"} {
		w.wantFile(name, want)
	}
	// The first runs alone and at the end, and the last alone and on the merged tree.
	if first, last := w.timesRun("read line <a"), w.timesRun("read line <d"); first != 2 || last != 2 {
		t.Errorf("the checks ran %d and %d times", first, last)
	}
}

func TestALaterTaskThatBreaksACheckIsFoundAtTheEnd(t *testing.T) {
	for _, shared := range []bool{false, true} {
		w := newWorld(t)
		r := w.start("", Options{Budget: Budget{Parallel: 1}})
		rows, err := w.mapAll(r, Fanout{Exec: true, Shared: shared, Rows: []Row{
			{Task: "echo 1 >a", Until: lacks("b")}, {Task: "echo 2 >b", Until: "true"},
		}})
		w.wantRows(rows, "1 unverified", "2 ok")
		w.wantError(err, ErrUnverified, "1 did not pass")
		w.wantIn(rows[0].Error, "later ones have broken its check")
	}
}

func TestOneCheckForAllIsNotRunAgainAtTheEnd(t *testing.T) {
	w := newWorld(t)
	r := w.start("", Options{Check: Check{Until: ": all"}})
	_, err := w.mapAll(r, scripts("echo 1 >a", "echo 2 >b", "echo 3 >c"))
	w.check(err)
	if got := w.timesRun(": all"); got != 5 {
		t.Errorf("the check ran %d times, want 3 alone and 2 on merged trees", got)
	}
}

func TestRetryRedoesATaskOnTheMergedTreeOnce(t *testing.T) {
	w := newWorld(t)
	rows, err := w.mapAll(w.start("", Options{}), Fanout{Exec: true, Retry: true, Rows: []Row{
		{Task: "echo 1 >>a"}, {Task: "echo 2 >>a"}, {Task: "echo 3 >>a"},
		{Task: "echo 4 >b", Until: lacks("a")}, {Task: "echo 5 >c", Until: "false"},
	}})
	w.wantRows(rows, "1 ok", "6 ok", "7 ok", "8 unverified", "5 unverified")
	w.wantError(err, ErrUnverified, "")
	w.wantFile("a", "1\n2\n3")
}

func TestResumeRetriesConflictsAndUnverifiedTasks(t *testing.T) {
	w := newWorld(t)
	r := w.start("", Options{})
	rows, err := w.mapAll(r, Fanout{Exec: true, Rows: []Row{
		{Task: "echo 1 >>a"}, {Task: "echo 2 >>a"}, {Task: "echo 3 >>a"},
		{Task: "echo 4 >b", Until: "read line <needed"}, {Task: "false"},
	}})
	w.wantRows(rows, "1 ok", "2 conflict", "3 conflict", "4 unverified", "5 failed")
	w.check(r.End(err))
	w.check(os.WriteFile(filepath.Join(w.dir, "needed"), []byte("\n"), 0o644))

	plain := w.start("", Options{Resume: w.journalOf(r)})
	rows, err = w.mapAll(plain, Fanout{})
	w.wantRows(rows, "1 ok", "2 conflict", "3 conflict", "4 unverified", "5 failed")
	w.check(plain.End(err))

	rows, _ = w.mapAll(w.start("", Options{Resume: w.journalOf(plain)}), Fanout{Retry: true})
	w.wantRows(rows, "1 ok", "6 ok", "7 ok", "4 ok", "5 failed")
	w.wantFile("a", "1\n2\n3")
	w.wantFile("b", "4")
	if w.timesRun("false")+w.timesRun("echo 1 >>a") > 0 {
		t.Error("a task that was ok or had failed ran again")
	}
}

func TestFailFastLetsEarlierTasksFinish(t *testing.T) {
	w := newWorld(t)
	hanging, thirdStopped := make(chan struct{}), make(chan struct{})
	w.onHang = func() { close(hanging) }
	fanout := scripts("echo 1 >a", "false", "hang")
	fanout.FailFast = true
	r := w.start("", Options{Budget: Budget{Parallel: 3}})
	w.runner.Handle = func(ctx context.Context, spec container.Spec) (container.Result, error) {
		switch spec.Script {
		case "echo 1 >a":
			<-thirdStopped
		case "false":
			<-hanging
		case "hang":
			defer close(thirdStopped)
		}
		return w.handle(ctx, spec)
	}
	rows, err := w.mapAll(r, fanout)
	w.wantRows(rows, "1 ok", "2 failed", "3 failed")
	w.wantIn(err.Error(), "of 3 tasks, 1 failed")
	w.wantFile("a", "1")
}

func TestASchemaGivesARowItsOutput(t *testing.T) {
	w := newWorld(t)
	r := w.start("task good*\n= Here: {\"n\": 1}\ntask *\n= no",
		Options{Check: Check{Schema: `{"required":["n"],"type":"object"}`}})
	rows, err := w.mapAll(r, Fanout{Tasks: []string{"good", "bad"}})
	w.wantRows(rows, "1 ok", "2 unverified")
	w.wantError(err, ErrUnverified, "")
	if got := strings.ReplaceAll(string(rows[0].Output), " ", ""); got != `{"n":1}` || rows[1].Output != nil {
		t.Errorf("the outputs are %q and %q", got, rows[1].Output)
	}
}

func TestAMapIsReplayed(t *testing.T) {
	const model = "task add *\n$ echo '{task}' >>a\n= added\n" +
		"task look*\n$ read line <given; echo $line\ntask deep*\n$ agent look"
	for name, fanout := range map[string]Fanout{
		"model": {Retry: true, Rows: []Row{{Task: "add 1"}, {Task: "add 2"}, {Task: "deep", Until: "true"}}},
		"exec":  {Retry: true, Exec: true, Tasks: []string{"echo add 1 >>a", "echo add 2 >>a", "agent look"}},
	} {
		t.Run(name, func(t *testing.T) {
			give := func(text string) *world {
				w := newWorld(t)
				w.check(os.WriteFile(filepath.Join(w.dir, "given"), []byte(text+"\n"), 0o644))
				return w
			}
			recorded := give("same")
			r := recorded.start(model, Options{})
			_, err := recorded.mapAll(r, fanout)
			recorded.check(err)
			recorded.check(r.End(nil))

			w := give("same")
			rows, err := w.mapAll(w.start("", Options{Replay: recorded.journalOf(r)}), Fanout{})
			w.check(err)
			w.wantRows(rows, "1 ok", "4 ok", "3 ok")
			w.wantFile("a", "add 1\nadd 2")

			w = give("other")
			replay := w.start("", Options{Replay: recorded.journalOf(r)})
			if _, err := replay.Replay(t.Context()); err == nil || !strings.Contains(err.Error(), "differs") {
				t.Errorf("got the error %v", err)
			}
			differences := eventsOf[*journal.Difference](w, replay)
			if len(differences) == 0 || differences[0].Got != "other\n" {
				t.Errorf("the differences are %+v", differences)
			}
		})
	}
}
