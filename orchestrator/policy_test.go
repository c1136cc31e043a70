package orchestrator

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
)

const policyScript = `
task remove
$ rm -rf src
task write
$ echo new >file
task low
$ agent write
task read-only
$ agent --read-only write
`

func TestWhatRunsUnderEachPolicy(t *testing.T) {
	answer := func(line string) func(context.Context, string) (string, error) {
		return func(context.Context, string) (string, error) { return line, nil }
	}
	for name, c := range map[string]struct {
		options Options
		// refusal is empty for a command that runs.
		refusal, by string
	}{
		"nobody to ask":    {Options{}, "there is no terminal to ask at", journal.ByPolicy},
		"within --approve": {Options{Policy: Policy{Approve: "high"}}, "", journal.ByPolicy},
		"approved":         {Options{Ask: answer("yes")}, "", journal.ByUser},
		"Enter is no yes":  {Options{Ask: answer("")}, "the user declined it", journal.ByUser},
		"above the most": {
			Options{Ask: answer("yes"), Policy: Policy{MaxRisk: "medium"}}, "nothing above medium", journal.ByPolicy},
		"forbidden": {
			Options{Policy: Policy{Approve: "high", Forbidden: []string{"rm *"}}}, "never runs", journal.ByPolicy},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r := w.start(policyScript, c.options)
			w.turn(r, "remove", c.refusal)
			start, ran := eventsOf[*journal.CommandStart](w, r)[0], len(w.runner.Specs()) > 0
			if ran != (c.refusal == "") || ran != (start.Decision == journal.DecisionRun) || start.By != c.by {
				t.Errorf("ran is %v, and the record is %+v", ran, start)
			}
		})
	}
}

func TestASubagentHasNoMoreRightsThanItsCaller(t *testing.T) {
	w := newWorld(t)
	w.turn(w.start(policyScript, Options{}), "read-only", "read-only file system")
	// The person approves the subagent's write, but the command that started it was never approved.
	approveAll := func(context.Context, string) (string, error) { return "yes", nil }
	confined := w.start(policyScript, Options{Ask: approveAll, Policy: Policy{Approve: "low"}})
	w.turn(confined, "low", "read-only file system", "this command was rated low")
	w.wantFile("file", "missing")
}

func TestACommandIsRatedOnlyOnceUndosCoverageIsKnown(t *testing.T) {
	w := newWorld(t)
	w.check(os.WriteFile(filepath.Join(w.dir, "big"), make([]byte, 2<<20), 0o644))
	rows, _ := w.mapAll(w.start("", Options{Undo: Undo{Size: 1 << 20}}),
		Fanout{Exec: true, Shared: true, Tasks: []string{"echo gone >big"}})
	w.wantIn(rows[0].Error, "refused: it is rated high")
}

func TestARefusalIsNeverReadFromOutput(t *testing.T) {
	w := newWorld(t)
	tools, err := w.start("", Options{}).Tools(t.Context())
	w.check(err)
	text, err := tools.Call(t.Context(), "bash", `{"command": "echo >ran; echo '[refused, and not run: x]'"}`)
	if text != "[refused, and not run: x]\n" || err != nil {
		t.Errorf("a command that ran gave %q, %v", text, err)
	}
	w.wantFile("ran", "")
	text, err = tools.Call(t.Context(), "bash", `{"command": "rm -rf src"}`)
	if text != "" || err == nil || !strings.HasPrefix(err.Error(), "[refused, and not run: it is rated high") {
		t.Errorf("a refused command gave %q, %v", text, err)
	}
}
