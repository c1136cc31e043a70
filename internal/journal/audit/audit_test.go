package audit

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// record writes a run in which two commands overlap and a third is refused.
func record(state, run string, events io.Writer) error {
	w, err := journal.Create(state, run, redact.New(), events, nil)
	if err != nil {
		return err
	}
	return errors.Join(
		w.Append("root", &journal.RunStart{Policy: journal.Policy{Profile: "dev"}}),
		w.Append("root", &journal.CommandStart{Command: strings.Repeat("x", 100_000), Decision: journal.DecisionRun}),
		w.Append("1", &journal.CommandStart{Command: "false", Parent: "root", Decision: journal.DecisionRun}),
		w.Append("2", &journal.CommandStart{Command: "reboot", Decision: journal.DecisionRefused}),
		w.Append("root", &journal.CommandEnd{ExitCode: 7}),
		w.Append("1", &journal.CommandEnd{ExitCode: 1}),
		w.Close())
}

func TestConcurrentRunsAppendWholeLinesAfterATornOne(t *testing.T) {
	dir := t.TempDir()
	path := dir + "/new/audit.jsonl"
	var appenders []*Appender
	for range 6 {
		a, err := Open(path)
		must(t, err)
		appenders = append(appenders, a)
	}
	must(t, os.WriteFile(path, []byte(`{"torn`), 0o644))
	var runs sync.WaitGroup
	for _, a := range appenders {
		runs.Go(func() {
			if err := errors.Join(record(dir+"/state", journal.NewID(), a), a.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	data, err := os.ReadFile(path)
	must(t, err)
	types := map[string]int{}
	for line := range strings.Lines(strings.TrimPrefix(string(data), "{\"torn\n")) {
		var r Record
		must(t, json.Unmarshal([]byte(line), &r))
		types[r.Type]++
		if r.V != Version || r.Profile != "dev" || (r.ExitCode != nil) != (r.Type == TypeOutcome) {
			t.Errorf("wrong record: %.200s", line)
		}
	}
	if types[TypeDecision] != 18 || types[TypeOutcome] != 12 {
		t.Errorf("got %v", types)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the log is not private (%v)", err)
	}
	if record(dir+"/state", "late", appenders[0]) == nil {
		t.Error("a decision that could not be written gave no error")
	}
}

func TestOpenRefusesLinksAndPipes(t *testing.T) {
	dir := t.TempDir()
	must(t, errors.Join(os.WriteFile(dir+"/file", nil, 0o600), os.Link(dir+"/file", dir+"/hard"),
		os.Symlink("target", dir+"/link"), os.Symlink(".", dir+"/dir"), unix.Mkfifo(dir+"/fifo", 0o600)))
	for _, name := range []string{"hard", "link", "dir/target", "fifo", "."} {
		if _, err := Open(dir + "/" + name); err == nil {
			t.Errorf("%s was opened", name)
		}
	}
	if _, err := os.Lstat(dir + "/target"); err == nil {
		t.Error("a file was made through a link")
	}
}

func TestReadPairsCommandsAndSkipsDamage(t *testing.T) {
	state := t.TempDir() + "/state"
	must(t, record(state, "run", nil))
	path := journal.Path(state, "run")
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, append([]byte("junk\n"), data[:len(data)-9]...), 0o600))
	s, records, err := Read(path)
	must(t, err)
	if s.Status != "cut-off" || s.Commands != 2 || s.Refused != 1 || s.Unreadable != 2 || len(records) != 3 {
		t.Fatalf("got %d records, %d commands, %d refused, %d unreadable, %s",
			len(records), s.Commands, s.Refused, s.Unreadable, s.Status)
	}
	if *records[0].ExitCode != 7 || records[1].ExitCode != nil || records[2].ExitCode != nil {
		t.Error("an outcome went to the wrong command")
	}
}
