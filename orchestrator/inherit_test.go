package orchestrator

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/sandbox"
)

func TestWhatALaterRunRepeatsOfTheSandbox(t *testing.T) {
	const script = "task *\n= done"
	w := newWorld(t)
	first := w.start(script, Options{Sandbox: sandbox.Options{User: "1000", ShareTools: true}})
	w.turn(first, "look")
	w.check(first.End(nil))
	own, sent := w.journalOf(first), filepath.Join(t.TempDir(), "events.jsonl")
	data, err := os.ReadFile(own)
	w.check(err)
	w.check(os.WriteFile(sent, data, 0o600))

	for name, c := range map[string]struct {
		options     Options
		user, lacks string
		tools       bool
	}{
		"a replay":       {options: Options{Replay: own}, user: "1000", tools: true},
		"a sent journal": {options: Options{Replay: sent}, lacks: "--user --share-tools"},
		"a resume":       {options: Options{Resume: own}, user: "1000", lacks: "--share-tools"},
		"a resume with flags": {
			options: Options{Resume: own, Sandbox: sandbox.Options{User: "7", ShareTools: true}},
			user:    "7", tools: true,
		},
	} {
		r := w.start("", c.options)
		w.check(r.End(nil))
		var lacks []string
		for _, notice := range eventsOf[*journal.Notice](w, r) {
			if strings.Contains(notice.Text, "to repeat that") {
				lacks = append(lacks, notice.Text[strings.LastIndex(notice.Text, "--"):])
			}
		}
		got := eventsOf[*journal.SandboxReady](w, r)[0]
		if got.User != c.user || got.ShareTools != c.tools || strings.Join(lacks, " ") != c.lacks {
			t.Errorf("%s has the user %q and the tools %t, and names %q", name, got.User, got.ShareTools, lacks)
		}
	}
}

func TestOnlyAnOverrideSharesToolsWithAResumedRun(t *testing.T) {
	w := newWorld(t)
	first := w.start("task *\n= done", Options{})
	w.turn(first, "look")
	w.check(first.End(nil))
	for _, typed := range []bool{false, true} {
		r := w.start("", Options{
			Resume: w.journalOf(first), Sandbox: sandbox.Options{ShareTools: true},
			Overrides: Overrides{ShareTools: typed},
		})
		w.check(r.End(nil))
		if got := eventsOf[*journal.SandboxReady](w, r)[0].ShareTools; got != typed {
			t.Errorf("with the override %t, the tools are shared: %t", typed, got)
		}
	}
}
