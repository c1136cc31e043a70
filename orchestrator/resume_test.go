package orchestrator

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/sandbox"
)

func TestResumeGoesOnWithTheConversation(t *testing.T) {
	const script = "task work\n$ agent part; hang\n= {last}\ntask part\n= the part is done"
	w := newWorld(t)
	ctx, interrupt := context.WithCancel(t.Context())
	w.onHang = interrupt
	r := w.start(script, Options{})
	_, err := r.Turn(ctx, "work")
	w.wantError(err, context.Canceled, "")
	w.check(r.End(err))

	w.turn(w.start(script, Options{Resume: w.journalOf(r)}), "", "Answer: the part is done", "may have had effects")
	if specs := w.runner.Specs(); len(specs) > 0 {
		t.Errorf("the resumed run ran %+v", specs)
	}
}

func TestResumeHasTheStricterPolicy(t *testing.T) {
	const script = "task write\n$ echo new >file\ntask *\n= done"
	w := newWorld(t)
	r := w.start(script, Options{
		ReadOnly: true, Env: []string{"A=1"}, Network: Network{Allow: []string{"*.a.test"}, Deny: []string{"x.a.test"}},
	})
	w.turn(r, "look", "done")
	w.check(r.End(nil))

	resumed := w.start(script, Options{
		Resume: w.journalOf(r), Env: []string{"A=2", "B=3"}, Policy: Policy{Approve: "high"},
		Network: Network{Allow: []string{"www.a.test", "b.test"}},
	})
	w.turn(resumed, "write", "read-only file system")
	got := eventsOf[*journal.RunStart](w, resumed)[0].Policy
	if got.Approve != "medium" || !slices.Equal(got.AllowHosts, []string{"www.a.test"}) ||
		!slices.Equal(got.DenyHosts, []string{"x.a.test"}) {
		t.Errorf("the policy is %+v", got)
	}
	if env := w.runner.Specs()[0].Env; !slices.Contains(env, "A=2") || slices.Contains(env, "B=3") {
		t.Errorf("the command's variables are %q", env)
	}
	w.wantIn(eventsOf[*journal.Notice](w, resumed)[0].Text, "--env B, --allow-host b.test")
}

func TestAResumedReviewHasItsChanges(t *testing.T) {
	const script = "task write\n$ echo new >file\ntask read\n$ echo $(<file)"
	w := newWorld(t)
	r := w.start(script, Options{Review: true})
	w.turn(r, "write")
	w.check(r.End(nil))
	w.turn(w.start(script, Options{Resume: w.journalOf(r)}), "read", "new")
	w.wantFile("file", "missing")
}

func TestReplayComparesEveryAgentsResults(t *testing.T) {
	w := newWorld(t)
	write := func(text string) { w.check(os.WriteFile(filepath.Join(w.dir, "file"), []byte(text), 0o644)) }
	write("recorded")
	r := w.start("task top\n$ agent read\ntask read\n$ echo $(<file)\n= read", Options{})
	w.turn(r, "top", "read")
	w.check(r.End(nil))

	answer, err := w.start("", Options{Replay: w.journalOf(r)}).Replay(t.Context())
	w.check(err)
	w.wantIn(answer, "read")

	write("changed")
	replay := w.start("", Options{Replay: w.journalOf(r)})
	_, err = replay.Replay(t.Context())
	differences := eventsOf[*journal.Difference](w, replay)
	if err == nil || len(differences) != 1 || differences[0].Agent != "1" || differences[0].Got != "changed\n" {
		t.Errorf("got %v, with the differences %+v", err, differences)
	}
}

func TestAResumedMountStaysWhereItWas(t *testing.T) {
	w, link := newWorld(t), filepath.Join(t.TempDir(), "link")
	w.check(os.Symlink(t.TempDir(), link))
	options := Options{Mounts: []sandbox.Mount{{Source: link, ReadOnly: true}}}
	r := w.start("task *\n= done", options)
	w.turn(r, "work")
	w.check(r.End(nil))
	options.Resume, options.Mounts[0].ReadOnly = w.journalOf(r), false
	got := eventsOf[*journal.RunStart](w, w.start("task *\n= done", options))[0].Policy.Mounts
	if len(got) != 1 || got[0].Target != link || got[0].Writable {
		t.Errorf("the mounts are %+v", got)
	}
}
