package orchestrator

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
)

const subagentScript = `
task do *
$ eval "$(echo '{task}' | { read -r _ rest; echo "$rest"; })"
task quit
$ echo half > work; give_up the API is gone
+ echo late > late
= All done.
task write
$ echo new > work
= written
task loop
tokens 100
$ true
repeat
task nest
$ agent loop
`

func TestGivingUpFailsTheAgent(t *testing.T) {
	w := newWorld(t)
	r := w.start(subagentScript, Options{Policy: Policy{Approve: "high"}})
	w.turn(r, "do agent --private quit", "the agent gave up: the API is gone", "+half", "[exit code 1]")
	w.wantFile("work", "missing")

	answer, err := r.Turn(t.Context(), "quit")
	w.wantError(err, run.ErrGaveUp, "the API is gone")
	w.wantFile("work", "half")
	w.wantFile("late", "missing")
	w.check(r.End(err))
	if end := eventsOf[*journal.RunEnd](w, r)[0]; answer != "" || end.Status != journal.StatusFailed {
		t.Errorf("the run answered %q, and ended with %+v", answer, end)
	}
}

func TestScriptsOfAMapGiveUpAndStartSubagents(t *testing.T) {
	w := newWorld(t)
	var rows []string
	err := w.start(subagentScript, Options{}).Map(t.Context(),
		Fanout{Exec: true, Tasks: []string{"echo x > lost; give_up no luck; true", "agent write"}},
		func(row TaskResult) error {
			rows = append(rows, row.Status+": "+row.Error+row.Answer)
			return nil
		})
	if err == nil {
		t.Error("the map succeeded")
	}
	w.wantIn(strings.Join(rows, "\n"), "failed: the agent gave up: no luck", "ok: written")
	w.wantFile("lost", "missing")
	w.wantFile("work", "new")
}

func TestNoMergeReturnsAPatch(t *testing.T) {
	w := newWorld(t)
	r := w.start(subagentScript, Options{Policy: Policy{Approve: "high"}})
	w.turn(r, "do agent --no-merge write; echo code $?", "written", "+new", "code 0")
	w.wantFile("work", "missing")
}

func TestMaxTokensBoundsASubtree(t *testing.T) {
	w := newWorld(t)
	r := w.start(subagentScript, Options{Policy: Policy{Approve: "high"}})
	w.turn(r, "do agent --max-tokens 300 loop", "300 of the 300 tokens", "[exit code 3]")
	// The subagent's own subagent cannot take more than is left to it.
	w.turn(r, "do agent --max-tokens=5000 nest", "of the 5000 tokens", "[exit code 3]")
	w.check(r.Err())
}

func TestSubagentsNetworkOnlyNarrows(t *testing.T) {
	w := newWorld(t)
	r := w.start(subagentScript, Options{
		Policy: Policy{Approve: "high"}, Network: Network{Allow: []string{"*.a.invalid", "b.invalid"}},
	})
	for flags, want := range map[string]string{
		"--allow-host x.a.invalid --allow-host=b.invalid": "written",
		"--no-network":                        "written",
		"--allow-host c.invalid":              "--allow-host c.invalid is more than your own rules allow",
		"--allow-host b.invalid:22":           "is more than your own rules allow",
		"--allow-host https://b.invalid":      "it is a URL",
		"--no-network --allow-host b.invalid": "not both",
	} {
		w.turn(r, "do agent "+flags+" write", want)
	}
}
