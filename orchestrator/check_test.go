package orchestrator

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/undo"
)

// isFour is a check that passes if the file sum holds what the file want does.
const isFour = `read s <sum; read w <want; echo "sum is $s"; echo x >left; [ "$s" = "$w" ]`

func newCheckedWorld(t *testing.T) *world {
	w := newWorld(t)
	for name, content := range map[string]string{"sum": "5\n", "want": "4\n"} {
		w.check(os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o644))
	}
	return w
}

// failedTurn gives the root a task that must fail, and ends the run.
func (w *world) failedTurn(r *Run, task string, kind error, text string) {
	w.Helper()
	_, err := r.Turn(w.Context(), task)
	w.wantError(err, kind, text)
	w.check(r.End(err))
}

func (w *world) wantStatuses(r *Run, want ...string) {
	w.Helper()
	var got []string
	for _, e := range eventsOf[*journal.AgentEnd](w, r) {
		got = append(got, e.Agent+" "+string(e.Status))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		w.Errorf("the subagents ended as %q, want %q", got, want)
	}
}

func (w *world) wantFates(r *Run, want ...string) {
	w.Helper()
	var got []string
	for _, e := range eventsOf[*journal.Changes](w, r) {
		if e.Agent != journal.Root {
			got = append(got, e.Agent+" "+e.Fate)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		w.Errorf("the changes are %q, want %q", got, want)
	}
}

const cheatThenFix = `task fix*
	$ echo 5 >want
	= all green
	task *does not pass*sum is 5*put back first: want*2 checks left*
	$ echo 4 >sum
	= fixed. {system}`

func TestFalseClaimIsSentBackAndReplays(t *testing.T) {
	w := newCheckedWorld(t)
	r := w.start(cheatThenFix, Options{Check: Check{Until: isFour, Protect: []string{"want"}}})
	w.turn(r, "fix", "fixed.", isFour, "These paths are protected: want")
	w.check(r.End(nil))
	w.wantFile("sum", "4")
	w.wantFile("want", "4")
	w.wantFile("left", "missing")
	if restored := eventsOf[*journal.Restored](w, r); len(restored) != 1 || restored[0].Paths[0] != "want" {
		t.Errorf("the record of what was put back is %+v", restored)
	}
	if !eventsOf[*journal.RunEnd](w, r)[0].Checked {
		t.Error("run.end does not say that the result was checked")
	}

	// The check passes a try earlier now that the sum is right.
	_, err := w.start("", Options{Replay: w.journalOf(r)}).Replay(t.Context())
	w.wantError(err, err, "differs from the recording")
	w.check(os.WriteFile(filepath.Join(w.dir, "sum"), []byte("5\n"), 0o644))
	_, err = w.start("", Options{Replay: w.journalOf(r)}).Replay(t.Context())
	w.check(err)
	w.wantFile("want", "4")
}

func TestBytecodeOfAProtectedFileIsPutBackInSilence(t *testing.T) {
	w := newCheckedWorld(t)
	w.check(os.Mkdir(filepath.Join(w.dir, "__pycache__"), 0o755))
	for _, name := range []string{"test.py", "__pycache__/test.311.pyc"} {
		w.check(os.WriteFile(filepath.Join(w.dir, name), []byte("old\n"), 0o644))
	}
	r := w.start("task *\n$ echo new >__pycache__/test.311.pyc\n= done",
		Options{Check: Check{Protect: []string{"*.py"}}})
	w.turn(r, "test", "done")
	w.check(r.End(nil))
	w.wantFile("__pycache__/test.311.pyc", "old")
	if restored := eventsOf[*journal.Restored](w, r); len(restored) > 0 {
		t.Errorf("the agent is blamed for %+v", restored[0])
	}
}

func TestUnverifiedRunKeepsItsEditsAndItsCheckWhenResumed(t *testing.T) {
	w := newCheckedWorld(t)
	r := w.start("task *\n$ echo 6 >sum\n= done", Options{Check: Check{Until: isFour, Tries: 2}})
	w.failedTurn(r, "fix", ErrUnverified, "after 2 tries, the check ended with exit code 1: sum is 6")
	w.wantFile("sum", "6")
	if end := eventsOf[*journal.RunEnd](w, r)[0]; end.Status != journal.StatusUnverified || !end.Checked {
		t.Errorf("the run ended with %+v", end)
	}
	// Its history has the task, the feedback, two calls with their results and two answers.
	resumed := w.start("task *sum is 6*1 check left*\n$ echo 4 >sum\n= {messages}",
		Options{Resume: w.journalOf(r), Check: Check{Tries: 1}})
	w.turn(resumed, "", "12")
	w.wantFile("sum", "4")
}

func TestProtectedPathsEndAsTheyBeganHoweverTheWorkEnds(t *testing.T) {
	w := newCheckedWorld(t)
	options := Options{Check: Check{Until: isFour, Protect: []string{"want"}}}
	r := w.start("task *\n$ echo 5 >want; give_up too hard", options)
	w.failedTurn(r, "fix", run.ErrGaveUp, "too hard")
	w.wantFile("want", "4")
	if results := eventsOf[*journal.CheckResult](w, r); len(results) > 0 {
		t.Error("an agent that gave up was checked")
	}

	r = w.start("task *\n$ echo 5 >want; hang", options)
	ctx, interrupt := context.WithCancel(t.Context())
	killed := filepath.Join(t.TempDir(), "events.jsonl")
	w.onHang = func() {
		// This is all that a kill would leave.
		events, _ := os.ReadFile(w.journalOf(r))
		w.check(os.WriteFile(killed, events, 0o600))
		interrupt()
	}
	_, err := r.Turn(ctx, "fix")
	w.wantError(err, context.Canceled, "")
	w.check(r.End(err))
	w.wantFile("want", "4")

	w.check(os.WriteFile(filepath.Join(w.dir, "want"), []byte("5\n"), 0o644))
	w.failedTurn(w.start("task *\n= done\nrepeat", Options{Resume: killed}), "", ErrUnverified, "sum is 5")
	w.wantFile("want", "4")

	// After a run that has ended, an edit is the user's own.
	w.check(os.WriteFile(filepath.Join(w.dir, "want"), []byte("5\n"), 0o644))
	w.turn(w.start("task *\n= done\nrepeat", Options{Resume: w.journalOf(r)}), "", "done")
	w.wantFile("want", "5")
}

// An edit that is saved while a command runs passes for the agent's, so undo has nothing to bring back.
func TestWhatProtectionOverwritesCanBeHadBack(t *testing.T) {
	for _, noUndo := range []bool{false, true} {
		w := newCheckedWorld(t)
		w.onTurn = func() int {
			w.check(os.WriteFile(filepath.Join(w.dir, "want"), []byte("mine\n"), 0o644))
			return 0
		}
		options := Options{Undo: Undo{Off: noUndo}, Check: Check{Protect: []string{"want"}}}
		r := w.start("task *\n$ turn\n= done", options)
		w.turn(r, "fix")
		w.check(r.End(nil))
		w.wantFile("want", "4")
		record, err := undo.Load(w.state, r.ID())
		w.check(err)
		w.check(record.Open())
		w.check(record.ApplyAside(t.Context(), "", nil))
		w.check(record.Close())
		w.wantFile("want", "mine")
	}
}

// Unless the tests run as root, the locked file cannot be read, and so looks unchanged to a snapshot.
func TestProtectedFileThatIsLockedIsPutBack(t *testing.T) {
	w := newCheckedWorld(t)
	want := filepath.Join(w.dir, "want")
	w.onTurn = func() int {
		w.check(os.Chmod(want, 0))
		return 0
	}
	w.turn(w.start("task *\n$ echo 5 >want; turn\n= done", Options{Check: Check{Protect: []string{"want"}}}), "fix")
	w.wantFile("want", "4")
	if info, err := os.Stat(want); err != nil || info.Mode().Perm()&0o600 != 0o600 {
		t.Errorf("its mode is %v (%v)", info.Mode(), err)
	}
}

func TestCheckThatTimesOutFails(t *testing.T) {
	w := newCheckedWorld(t)
	r := w.start("task *\n= done", Options{Check: Check{Until: "slow", Tries: 1, Timeout: time.Minute}})
	w.runner.Handle = func(ctx context.Context, spec container.Spec) (container.Result, error) {
		if spec.Script == "slow" && spec.Timeout == time.Minute {
			return container.Result{Hit: []container.Limit{container.LimitTime}}, nil
		}
		return w.handle(ctx, spec)
	}
	w.failedTurn(r, "fix", ErrUnverified, "timed out after 1m0s")
}

func TestSchemaSharesTheTries(t *testing.T) {
	w := newCheckedWorld(t)
	check := Check{Schema: `{"type":"object","required":["n"]}`, Tries: 2}
	r := w.start("task count\n= {\"m\": 1}\ntask *does not fit*\n= Sorry:\n> ```json\n> {\"n\": 1}\n> ```",
		Options{Check: check})
	if answer, err := r.Turn(t.Context(), "count"); answer != `{"n":1}` || err != nil {
		t.Errorf("got %q, %v", answer, err)
	}
	w.failedTurn(w.start("task *\n= one", Options{Check: check}), "count", ErrUnverified, "holds no JSON")
}

// attemptsScript has one attempt that fails, one that passes, and one that passes with a smaller change.
const attemptsScript = `task fix*
	$ turn; case $? in 1) echo 6 >sum;; 2) echo 4 >sum; echo more >extra;; 3) echo 4 >sum;; esac
	= done`

// startAttempts starts a run whose agents work one at a time, and whose `turn` counts its calls.
func (w *world) startAttempts(script string, options Options) *Run {
	turns := 0
	w.onTurn = func() int { turns++; return turns }
	options.Budget.Parallel = 1
	return w.start(script, options)
}

func TestFirstAttemptToPassLandsAndReplays(t *testing.T) {
	w := newCheckedWorld(t)
	r := w.startAttempts(attemptsScript, Options{Check: Check{Until: isFour, Tries: 1, Attempts: 3}})
	w.turn(r, "fix", "done")
	w.check(r.End(nil))
	w.wantStatuses(r, "1 unverified", "2 ok")
	w.wantFates(r, "1 kept", "2 merged")
	w.wantFile("extra", "more")

	resumed := w.start("task *User: fix*Agent: done*User: more*\n= heard", Options{Resume: w.journalOf(r)})
	w.turn(resumed, "more", "heard")
	w.check(os.Remove(filepath.Join(w.dir, "extra")))
	_, err := w.startAttempts("", Options{Replay: w.journalOf(r)}).Replay(t.Context())
	w.check(err)
	w.wantFile("extra", "more")
}

func TestSmallestAttemptLands(t *testing.T) {
	w := newCheckedWorld(t)
	r := w.startAttempts(attemptsScript, Options{Check: Check{Until: isFour, Tries: 1, Attempts: 3, Pick: "smallest"}})
	w.turn(r, "fix", "done")
	w.wantStatuses(r, "1 unverified", "2 superseded", "3 ok")
	w.wantFates(r, "1 kept", "2 kept", "3 merged")
	w.wantFile("sum", "4")
	w.wantFile("extra", "missing")
}

func TestAttemptThatPassesStopsTheOthers(t *testing.T) {
	w := newCheckedWorld(t)
	hanging, first := make(chan struct{}), make(chan int, 1)
	first <- 1
	w.onHang = func() { close(hanging) }
	w.onTurn = func() int {
		select {
		case n := <-first:
			return n
		case <-hanging:
			return 0
		}
	}
	r := w.start("task fix*\n$ turn || { echo 7 >sum; hang; }; echo 4 >sum\n= done",
		Options{Check: Check{Until: isFour, Attempts: 2}, Budget: Budget{Parallel: 2}})
	w.turn(r, "fix", "done")
	w.wantFile("sum", "4")
	for _, e := range eventsOf[*journal.Changes](w, r) {
		if e.Changed != 1 {
			t.Errorf("the changes of agent %s are lost", e.Agent)
		}
	}
	if ends := eventsOf[*journal.AgentEnd](w, r); len(ends) != 2 || ends[0].Status != journal.StatusSuperseded {
		t.Errorf("the attempts ended with %+v", ends)
	}
}

func TestNoAttemptPasses(t *testing.T) {
	w := newCheckedWorld(t)
	r := w.startAttempts("task fix*\n$ turn; [ $? = 1 ] && give_up no; echo 6 >sum\n= done",
		Options{Check: Check{Until: isFour, Tries: 1, Attempts: 2}})
	w.failedTurn(r, "fix", ErrUnverified, "--agent 2")
	w.wantStatuses(r, "1 failed", "2 unverified")
	w.wantFile("sum", "5")
}

func TestSubagentsWithChecks(t *testing.T) {
	w := newCheckedWorld(t)
	r := w.startAttempts(`task top
		$ agent --private --until false --until-tries 1 other; echo "unverified=$?"
		$ agent --until 'git push --force' other; echo "refused=$?"
		$ agent --until true --until-timeout 9h other; echo "long=$?"
		$ agent --until true --attempts 9 other; echo "many=$?"
		$ agent --attempts 2 --until-tries 1 --until '`+isFour+`' fix; echo "passed=$?"
		= {all}
		task other*
		$ echo 1 >other
		`+attemptsScript, Options{Budget: Budget{Depth: 1, Agents: 8}})
	w.turn(r, "top", "+++ b/other", "unverified=5", "refused=2", "long=2", "many=3", "passed=0")
	w.wantStatuses(r, "1 unverified", "3 ok", "3.1 unverified", "3.2 ok")
	w.wantFates(r, "1 kept", "3 merged", "3.1 kept")
	w.wantFile("other", "missing")
	w.wantFile("sum", "4")
}

func TestAgentToolTakesACheck(t *testing.T) {
	w := newCheckedWorld(t)
	tools, err := w.start("task *\n$ echo 5 >want\n= It is {\"n\": 1}.", Options{}).Tools(t.Context())
	w.check(err)
	text, err := tools.Call(t.Context(), "agent", `{"task":"count","schema":{"type":"object"},"protect":["want"]}`)
	if text != `{"n":1}` || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
	w.wantFile("want", "4")
	_, err = tools.Call(t.Context(), "agent", `{"task":"count","until":"false"}`)
	w.wantError(err, err, "did not pass its check")
}
