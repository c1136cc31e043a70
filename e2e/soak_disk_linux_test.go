package e2e

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/pending"
)

// smallStateDisk gives the state directory a file system of its own. fill takes all of it but about spare bytes.
func (w *world) smallStateDisk() (fill func(spare int64), free func()) {
	const size = 32 << 20
	check(w.t, os.Mkdir(w.stateDir(), 0o700))
	if err := unix.Mount("tmpfs", w.stateDir(), "tmpfs", 0, "size=32m,mode=700"); err != nil {
		w.t.Skipf("a small disk needs the right to mount: %v", err)
	}
	w.t.Cleanup(func() {
		// The world's own check comes after this, when the journals are gone.
		w.checkEngineIsClean()
		check(w.t, unix.Unmount(w.stateDir(), unix.MNT_DETACH))
	})
	filler := filepath.Join(w.stateDir(), "filler")
	fill = func(spare int64) {
		if err := os.WriteFile(filler, make([]byte, size+1), 0o600); !errors.Is(err, unix.ENOSPC) {
			w.t.Fatalf("the disk did not fill up: %v", err)
		}
		info, err := os.Stat(filler)
		check(w.t, err)
		check(w.t, os.Truncate(filler, info.Size()-spare))
	}
	return fill, func() { check(w.t, os.Remove(filler)) }
}

func TestSoakStateDiskIsFull(t *testing.T) {
	trials(t, 1, 20, func(w *world, random *rand.Rand) {
		fill, free := w.smallStateDisk()
		w.onHost(killedWorkspace)
		w.model(killedRun)
		before := w.restorable()

		p := w.command("run", "root")
		events, spare := max(0, random.IntN(killedRunEvents)-8), random.Int64N(3)*random.Int64N(20_000)
		if events == 0 {
			fill(spare)
			p.start()
		} else {
			w.awaitEvents(p.start(), events)
			fill(spare)
		}
		code, stderr := p.exitCode(), p.stderr.String()
		w.t.Logf("full but for %d bytes after event %d: code %d\n%s", spare, events, code, messages(p))
		explained := strings.Contains(stderr, "no space left") && strings.Contains(stderr, "free some space")
		if code != 0 && (code != 1 || !explained) {
			w.t.Error("want success, or exit code 1 with the reason and the remedy")
		}
		for _, start := range w.runs() {
			if len(eventsOf[*journal.CommandStart](w, start.Run)) == 0 {
				w.wantSameLines("the workspace of a run with no command on record", w.restorable(), before)
			}
			// This may fail for want of space too, and must then spoil nothing for the next.
			w.command("undo", "--force", start.Run).start().exitCode()
		}

		free()
		w.checkJournals()
		if runs := w.runs(); len(runs) > 0 {
			w.command("undo", "--force", runs[0].Run).start().exits(0)
		}
		w.wantSameLines("the restored workspace", w.restorable(), before)
		for _, start := range w.runs() {
			if pending.Of(w.stateDir(), start.Run) != nil {
				w.recover(start.Run)
			}
		}
		w.command("exec", "--", "true").start().exits(0)
	})
}
