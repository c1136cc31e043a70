package orchestrator

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
)

// stoppedMap returns the journal of a map of commands that was interrupted before any ran.
func (w *world) stoppedMap(options Options, rows ...string) string {
	ctx, interrupt := context.WithCancel(w.Context())
	w.onHang, options.Budget.Parallel = interrupt, 1
	r := w.start("", options)
	rows = append([]string{"test -e " + w.state + "/go || hang"}, rows...)
	err := r.Map(ctx, Fanout{Tasks: rows, Exec: true, Shared: true}, func(TaskResult) error { return nil })
	w.wantError(err, context.Canceled, "")
	w.check(r.End(err))
	w.check(os.WriteFile(filepath.Join(w.state, "go"), nil, 0o600))
	return w.journalOf(r)
}

// resumeMap returns each row's status, with its output or its error.
func (w *world) resumeMap(path string) (rows string, resumed *Run) {
	r := w.start("", Options{Resume: path})
	w.check(r.End(r.Map(w.Context(), Fanout{}, func(row TaskResult) error {
		rows += row.Status + " " + strings.TrimSpace(row.Answer+row.Error) + "\n"
		return nil
	})))
	return rows, r
}

func withSecret() Options {
	return Options{Env: []string{"TOKEN=hunter2"}, Secrets: Secrets{Values: []string{"hunter2"}}}
}

func TestAResumedRowThatHeldASecretIsRefused(t *testing.T) {
	w := newWorld(t)
	rows, r := w.resumeMap(w.stoppedMap(withSecret(), "echo hunter2 >file", "echo 'own [redacted]'"))
	w.wantIn(rows, "\nfailed not run: the row held a --secret value", "\nok own [redacted]\n")
	w.wantFile("file", "missing")
	if got := eventsOf[*journal.MapStart](w, r)[0].Redacted; len(got) != 1 || got[0] != 1 {
		t.Errorf("the resumed run's journal marks the rows %v", got)
	}
}

func TestAMarkInAJournalThatDoesNotExplainIt(t *testing.T) {
	for want, options := range map[string]Options{"may stand for": withSecret(), "ok own [redacted]": {}} {
		w := newWorld(t)
		path := w.stoppedMap(options, "echo 'own [redacted]'")
		data, err := os.ReadFile(path)
		w.check(err)
		w.check(os.WriteFile(path, bytes.ReplaceAll(data, []byte(`"redacted":[],`), nil), 0o600))
		rows, _ := w.resumeMap(path)
		w.wantIn(rows, want)
	}
}

func TestAReplayStopsAtACommandThatHeldASecret(t *testing.T) {
	w := newWorld(t)
	r := w.start("task own\n$ echo '[redacted]'\ntask guess\n$ echo hunter2 >file", withSecret())
	w.turn(r, "own")
	w.turn(r, "guess")
	w.check(r.End(nil))
	_, err := w.start("", Options{Replay: w.journalOf(r)}).Replay(t.Context())
	if err == nil || !strings.Contains(err.Error(), "held a secret") || len(w.runner.Specs()) != 1 {
		t.Errorf("got %v after %d commands", err, len(w.runner.Specs()))
	}
	w.wantFile("file", "hunter2")
}

func TestADirectoryGetsItsSecretBack(t *testing.T) {
	top := t.TempDir()
	for _, name := range []string{"hunter2-data", "[redacted]"} {
		if err := os.Mkdir(filepath.Join(top, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for recorded, want := range map[string]string{
		"[redacted]-data": "hunter2-data", "[redacted]": "[redacted]", "[redacted]-gone": "",
	} {
		got, found := restoreDir(filepath.Join(top, recorded), []string{"other", "hunter2"})
		if found != (want != "") || found && got != filepath.Join(top, want) {
			t.Errorf("%s became %s, %v", recorded, got, found)
		}
	}
}

func TestResumeInAWorkspaceThatMoved(t *testing.T) {
	for _, name := range []string{"plain", "hunter2"} {
		w := newWorld(t)
		top := w.dir
		w.dir = filepath.Join(top, name)
		w.check(os.Mkdir(w.dir, 0o700))
		options := withSecret()
		options.Review = true
		const script = "task write *\n$ echo new >file\ntask read\n$ echo $(<file)"
		r := w.start(script, options)
		w.turn(r, "write in "+w.dir+"/, not "+top+"/plain.old")
		w.check(r.End(nil))

		w.check(os.Rename(w.dir, top+"/moved"))
		w.dir = top + "/moved"
		resumed := w.start(script, Options{Resume: w.journalOf(r)})
		w.turn(resumed, "read", "new")
		w.wantIn(eventsOf[*journal.History](w, resumed)[0].Messages[0].Text, w.dir+"/, not "+top+"/plain.old")
		if dir := eventsOf[*journal.CommandStart](w, resumed)[0].Dir; dir != w.dir {
			t.Errorf("the shell is in %s", dir)
		}
	}
}

func TestResumeAsksAgainForARestrictionThatHeldASecret(t *testing.T) {
	w, options := newWorld(t), withSecret()
	options.Secrets.Mask = []string{"hunter2.conf"}
	options.Resume = w.stoppedMap(options)
	options.StateDir = w.state
	if _, err := makePlan(options.withDefaults()); err != nil {
		t.Errorf("with the same flags: %v", err)
	}
	options.Secrets.Mask = nil
	if _, err := makePlan(options.withDefaults()); err == nil || !strings.Contains(err.Error(), "[redacted].conf") {
		t.Errorf("without the mask: %v", err)
	}
}
