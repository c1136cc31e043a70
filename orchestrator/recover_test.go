package orchestrator

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/workspacetest"
)

// failing is a world whose engine keeps its volumes, and fails from the command `crash` until it is mended.
type failing struct {
	*world
	remote string
	fault  error
	// onlyReads limits the fault to the reading of copies.
	onlyReads bool
	broken    atomic.Bool
	// volumesOf holds each run's.
	volumesOf map[string]workspacetest.Volumes
}

func newFailing(t *testing.T, remote string) *failing {
	return &failing{
		world: newWorld(t), remote: remote, fault: errors.New("the engine is gone"),
		volumesOf: map[string]workspacetest.Volumes{},
	}
}

func (f *failing) open(_ context.Context, options container.Options) (pool, error) {
	if !options.Adopt {
		f.volumesOf[options.ID] = workspacetest.Volumes{Dir: f.TempDir()}
	}
	f.volumes = f.volumesOf[options.ID]
	handle := func(ctx context.Context, spec container.Spec) (container.Result, error) {
		if spec.Script == "crash" {
			f.broken.Store(true)
		}
		if f.broken.Load() && (!f.onlyReads || workspacetest.IsCopy(spec)) {
			return container.Result{}, f.fault
		}
		return f.handle(ctx, spec)
	}
	return &containertest.Runner{Handle: handle, Remote: f.remote}, nil
}

func (f *failing) begin(script string, options Options) (r *Run, err error) {
	options.Model, err = NewModel(f.model(script))
	f.check(err)
	options.Workspace, options.StateDir, options.PlainCopies = f.dir, f.state, true
	return start(f.Context(), options, f.open)
}

// crash returns a run whose work has failed, and all that it told the user.
func (f *failing) crash(script string, options Options, work func(*Run) error) (r *Run, said string) {
	f.Helper()
	r, err := f.begin(script, options)
	f.check(err)
	if err = work(r); err == nil {
		f.Fatal("the run succeeded")
	}
	said = errors.Join(err, r.End(err)).Error()
	for _, notice := range eventsOf[*journal.Notice](f.world, r) {
		said += "\n" + notice.Text
	}
	f.broken.Store(false)
	return r, said
}

func (f *failing) oneTurn(r *Run) error {
	_, err := r.Turn(f.Context(), "work")
	return err
}

func (f *failing) recover(r *Run, setAside bool) error {
	options := Options{StateDir: f.state}.withDefaults()
	return recoverRun(f.Context(), options, Recovery{Run: r.ID(), SetAside: setAside}, f.open)
}

func (f *failing) record(r *Run) *undo.Record {
	record, err := undo.Load(f.state, r.ID())
	f.check(err)
	f.check(record.Open())
	f.Cleanup(func() { f.check(record.Close()) })
	return record
}

func (f *failing) wantNothingWaiting() {
	f.Helper()
	if left, _ := os.ReadDir(pending.Root(f.state)); len(left) > 0 {
		f.Errorf("%v is left", left)
	}
}

const writeAndCrash = "task work\n$ echo new >file\n+ crash\n= done\ntask read\n$ echo $(<file)"

func TestAResumedReviewGoesOnWithTheChangesInItsOldCopy(t *testing.T) {
	f := newFailing(t, "")
	r, said := f.crash(writeAndCrash, Options{Review: true}, f.oneTurn)
	f.wantIn(said, "the changes in its copy of the workspace", "nestbox resume "+r.ID())

	other, err := f.begin(writeAndCrash, Options{})
	f.check(err)
	f.check(other.End(nil))
	f.wantIn(eventsOf[*journal.Notice](f.world, other)[0].Text, r.ID()+" has work waiting")

	f.broken.Store(true)
	_, err = f.begin(writeAndCrash, Options{Resume: f.journalOf(r)})
	f.wantError(err, f.fault, "still has work waiting")
	f.broken.Store(false)

	resumed, err := f.begin(writeAndCrash, Options{Resume: f.journalOf(r)})
	f.check(err)
	f.turn(resumed, "read", "new")
	f.check(resumed.End(nil))
	f.wantFile("file", "missing")
	f.check(f.record(resumed).Apply(t.Context(), "", nil))
	f.wantFile("file", "new")
	f.wantNothingWaiting()
}

func TestChangesThatAreTooLargeWaitForALargerLimit(t *testing.T) {
	f := newFailing(t, "")
	script := "task work\n$ echo " + strings.Repeat("x", 2000) + " >file"
	r, said := f.crash(script, Options{Review: true, Undo: Undo{Size: 1000}}, f.oneTurn)
	f.wantIn(said, "raise --snapshot-size", "has work waiting")
	f.check(f.recover(r, true))
	f.check(f.record(r).Apply(t.Context(), "", nil))
	f.wantFile("file", strings.Repeat("x", 2000))
}

func TestAFullDiskKeepsTheCopyOfAMapTask(t *testing.T) {
	f := newFailing(t, "")
	f.fault, f.onlyReads = syscall.ENOSPC, true
	r, said := f.crash(writeAndCrash, Options{}, func(r *Run) error {
		_, err := f.mapAll(r, Fanout{Tasks: []string{"work"}})
		return err
	})
	f.wantIn(said, "free some space", "private agents (1)", "--agent ID")
	f.check(f.recover(r, false))
	f.wantFile("file", "missing")
	f.check(f.record(r).Apply(t.Context(), "1", nil))
	f.wantFile("file", "new")
	f.wantNothingWaiting()
}

func TestAFullDiskKeepsTheRootsCopy(t *testing.T) {
	for remote, review := range map[string]bool{"": true, "it is elsewhere": false} {
		f := newFailing(t, remote)
		f.fault, f.onlyReads = syscall.ENOSPC, true
		r, said := f.crash(writeAndCrash, Options{Review: review}, f.oneTurn)
		f.wantIn(said, "free some space", "has work waiting")
		f.check(f.recover(r, true))
		f.check(f.record(r).Apply(t.Context(), "", nil))
		f.wantFile("file", "new")
	}
}

func TestWhatARemoteRunLeftIsMergedOnce(t *testing.T) {
	f := newFailing(t, "it is elsewhere")
	r, _ := f.crash(writeAndCrash, Options{}, f.oneTurn)
	f.check(f.recover(r, true))
	f.wantFile("file", "missing")
	f.check(f.recover(r, false))
	f.wantFile("file", "new")
	f.check(os.Remove(filepath.Join(f.dir, "file")))
	f.check(f.recover(r, false))
	f.wantFile("file", "missing")
	f.wantNothingWaiting()
}

func TestWhatARemoteRunLeftIsKeptIfItConflicts(t *testing.T) {
	f := newFailing(t, "it is elsewhere")
	r, _ := f.crash(writeAndCrash, Options{}, f.oneTurn)
	path := filepath.Join(f.dir, "file")
	f.check(os.WriteFile(path, []byte("mine"), 0o644))
	f.wantError(f.recover(r, false), ErrConflict, "nestbox apply "+r.ID())
	f.wantFile("file", "mine")
	f.check(os.Remove(path))
	f.check(f.record(r).Apply(t.Context(), "", nil))
	f.wantFile("file", "new")
}

func TestWhatAnUndoneRunLeftIsOnlySetAside(t *testing.T) {
	f := newFailing(t, "it is elsewhere")
	r, _ := f.crash("task work\n$ echo new >synced\n$ echo new >file\n+ crash", Options{}, f.oneTurn)
	f.wantFile("synced", "new")
	f.check(f.record(r).Undo(t.Context(), undo.Options{}))
	f.check(f.recover(r, false))
	f.wantFile("file", "missing")
	f.check(f.record(r).Apply(t.Context(), "", nil))
	f.wantFile("file", "new")
	f.wantFile("synced", "missing")
}

func TestRecoverRefusesALiveOrUnknownRun(t *testing.T) {
	w := newWorld(t)
	for id, text := range map[string]string{
		w.start("", Options{}).ID(): "still going", "20260101-000000-abcdef": "there is no run", "../x": "not the id",
	} {
		w.wantError(Recover(t.Context(), Options{StateDir: w.state}, Recovery{Run: id}), ErrOptions, text)
	}
}
