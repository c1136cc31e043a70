package orchestrator

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
)

func (w *world) mapAll(r *Run, fanout Fanout) (rows []TaskResult, err error) {
	err = r.Map(w.Context(), fanout, func(row TaskResult) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// wantRows checks each row's agent and status.
func (w *world) wantRows(rows []TaskResult, want ...string) {
	w.Helper()
	var got []string
	for _, row := range rows {
		got = append(got, row.Agent+" "+row.Status)
	}
	if !slices.Equal(got, want) {
		w.Errorf("the rows are %+v, want %q", rows, want)
	}
}

func scripts(tasks ...string) Fanout { return Fanout{Exec: true, Tasks: tasks} }

func TestMapLandsInOrderAndKeepsTheRest(t *testing.T) {
	w := newWorld(t)
	r := w.start("", Options{})
	rows, err := w.mapAll(r, scripts("echo 1 >a", "echo 2 >a; echo 2 >b", "echo 3 >c; false", "echo 4 >d; echo said"))
	w.wantRows(rows, "1 ok", "2 conflict", "3 failed", "4 ok")
	if err == nil || rows[3].Answer != "said" || !slices.Equal(rows[2].FilesChanged, []string{"c"}) {
		t.Errorf("got %+v, %v", rows, err)
	}
	for name, want := range map[string]string{"a": "1", "b": "missing", "c": "missing", "d": "4"} {
		w.wantFile(name, want)
	}
	fates := map[string]string{}
	for _, changes := range eventsOf[*journal.Changes](w, r) {
		fates[changes.Agent] = changes.Fate
	}
	if fates["1"] != journal.FateMerged || fates["2"] != journal.FateConflict || fates["3"] != journal.FateKept {
		t.Errorf("the fates are %v", fates)
	}
}

func TestMapWithOnlyConflictsIsErrConflict(t *testing.T) {
	w := newWorld(t)
	_, err := w.mapAll(w.start("", Options{}), scripts("echo 1 >a", "echo 2 >a"))
	w.wantError(err, ErrConflict, "of 2 tasks, 1 had conflicts")
}

func TestFailFastStopsTheOthers(t *testing.T) {
	w := newWorld(t)
	fanout := scripts("false", "hang", "echo 3 >c")
	fanout.FailFast = true
	rows, err := w.mapAll(w.start("", Options{Budget: Budget{Parallel: 2}}), fanout)
	w.wantRows(rows, "1 failed", "2 failed", "3 failed")
	w.wantIn(err.Error(), "of 3 tasks, 1 failed")
	w.wantFile("c", "missing")
}

func TestMapsAndTurnsFollowEachOther(t *testing.T) {
	w := newWorld(t)
	w.check(os.WriteFile(filepath.Join(w.dir, "big"), make([]byte, 2<<20), 0o644))
	r := w.start("task delegate\n$ agent --private last\ntask *\n$ echo {task} >{task}",
		Options{Undo: Undo{Size: 1 << 20}})
	showsBig := func(specs []container.Spec) bool {
		return slices.ContainsFunc(specs, func(spec container.Spec) bool {
			return slices.ContainsFunc(spec.Mounts, func(m container.Mount) bool { return m.Source == w.dir+"/big" })
		})
	}
	first, err := w.mapAll(r, Fanout{Tasks: []string{"a", "b"}})
	w.check(err)
	second, err := w.mapAll(r, Fanout{Tasks: []string{"c"}})
	w.check(err)
	w.wantRows(append(first, second...), "1 ok", "2 ok", "3 ok")
	ofMaps := w.runner.Specs()

	w.turn(r, "delegate")
	for _, name := range []string{"a", "b", "c", "last"} {
		w.wantFile(name, name)
	}
	if ends := eventsOf[*journal.AgentEnd](w, r); len(ends) != 4 || ends[3].Agent != "4" {
		t.Errorf("the agents' ends are %+v", ends)
	}
	// During a turn the root's commands could swap the file for a link, so no copy may mount it.
	if !showsBig(ofMaps) || showsBig(w.runner.Specs()[len(ofMaps):]) {
		t.Error("what is too large to copy must be mounted during a map, and only then")
	}
}

func TestAResumedMapDoesOnlyWhatIsLeft(t *testing.T) {
	w := newWorld(t)
	ctx, interrupt := context.WithCancel(t.Context())
	w.onHang = interrupt
	r := w.start("", Options{Budget: Budget{Parallel: 1}})
	tasks := scripts("echo 1 >>a", "test -e "+w.state+"/go || hang; echo 2 >>b", "echo 3 >>c")
	err := r.Map(ctx, tasks, func(TaskResult) error { return nil })
	w.wantError(err, context.Canceled, "")
	w.check(r.End(err))

	w.check(os.WriteFile(w.state+"/go", nil, 0o644))
	resumed := w.start("", Options{Resume: w.journalOf(r)})
	rows, err := w.mapAll(resumed, Fanout{})
	w.check(err)
	w.wantRows(rows, "1 ok", "2 ok", "3 ok")
	for _, spec := range w.runner.Specs() {
		if strings.HasPrefix(spec.Script, "echo 1") {
			t.Error("a finished task ran again")
		}
	}
	rows, err = w.mapAll(resumed, scripts("echo 4 >d"))
	w.check(err)
	w.wantRows(rows, "4 ok")
	for name, want := range map[string]string{"a": "1", "b": "2", "c": "3", "d": "4"} {
		w.wantFile(name, want)
	}
}
