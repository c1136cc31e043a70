package e2e

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
)

// busyTree has a subagent whose command waits for the file "go-on".
const busyTree = `
task root
$ agent child
task child
$ echo kept >/tmp/note; touch started; until [ -e go-on ]; do sleep 0.1; done; cat /tmp/note
`

func startBusyTree(w *world) (p *process, run string) {
	w.model(busyTree)
	p = w.command("run", "root").start()
	w.waitForFile("started")
	return p, w.lastRun()
}

func wantStatus(w *world, run string, want journal.Status) {
	w.t.Helper()
	if ends := eventsOf[*journal.RunEnd](w, run); len(ends) != 1 || ends[0].Status != want {
		w.t.Errorf("the run's ends are %+v, want one with the status %s", ends, want)
	}
}

func TestSignalEndsTheTree(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t)
			p, run := startBusyTree(w)
			p.signal(signal)
			p.exits(130).printed("")
			p.expect(&p.stderr, "nestbox: interrupted\n")
			wantStatus(w, run, journal.StatusInterrupted)
		})
	}
}

func TestInterruptWhileTheModelThinks(t *testing.T) {
	w := newWorld(t)
	w.model("task *\n$ touch started\ndelay 1h\n= never")
	p := w.command("run", "think").start()
	p.expect(&p.stderr, "(no output)")
	p.signal(os.Interrupt)
	p.exits(130).printed("")
	wantStatus(w, w.lastRun(), journal.StatusInterrupted)
}

func TestInterruptedDoctorBlamesNothing(t *testing.T) {
	w := newWorld(t)
	w.model("task *\ndelay 1h\n= never")
	p := w.command("doctor").start()
	p.expect(&p.stdout, "ok    workspace")
	p.signal(os.Interrupt)
	if strings.Contains(p.exits(130).stdout.String(), "FAIL") {
		t.Error("the interruption is shown as a failed check")
	}
}

func TestKilledRunIsSweptAndLiveRunIsNot(t *testing.T) {
	t.Parallel()
	for _, sweeper := range [][]string{{"clean"}, {"exec", "--", "true"}} {
		t.Run(sweeper[0], func(t *testing.T) {
			w := newWorld(t)
			live, _ := startBusyTree(w)
			other := worldAround(t, tempDir(t))
			dead, deadRun := startBusyTree(other)
			dead.signal(syscall.SIGKILL)
			dead.exits(-1)
			w.waitFor("the killed run's containers to stop", func() bool {
				return len(w.containers(deadRun, false)) == 0
			})

			w.command(sweeper...).start().exits(0)
			if left := w.leftovers(deadRun); len(left) > 0 {
				t.Errorf("the killed run's %v are still there", left)
			}
			w.touch("go-on")
			live.exits(0).printed("kept\n")
		})
	}
}

func TestKilledContainerStopsTheRun(t *testing.T) {
	w := newWorld(t)
	w.model("task *\n$ touch started; sleep 1000\n= the model went on")
	p := w.command("run", "wait").start()
	w.waitForFile("started")
	run := w.lastRun()
	for _, id := range w.containers(run, false) {
		// A waiting container may be gone by now. If the command's was missed, nestbox does not end.
		_ = w.engine().ContainerKill(context.Background(), id, "KILL")
	}
	p.exits(125).printed("")
	p.expect(&p.stderr, "nestbox: the sandbox failed: ")
	wantStatus(w, run, journal.StatusSandbox)
	if replies := eventsOf[*journal.ModelReply](w, run); len(replies) != 1 {
		t.Errorf("the model replied %d times, want once: a failed sandbox is not a result", len(replies))
	}
}

func TestSilentStdinIsNamed(t *testing.T) {
	w := newWorld(t)
	w.model("task *\n= {task}")
	read, write, err := os.Pipe()
	check(t, err)
	defer read.Close()
	defer write.Close()
	start := func(args ...string) *process {
		p := w.command(args...)
		p.Stdin = read
		return p.start()
	}

	p := start("run", "words", "--no-stdin").exits(0)
	p.printed("words\n")
	if strings.Contains(p.stderr.String(), "waiting") {
		t.Error("nestbox waited for stdin in spite of --no-stdin")
	}

	p = start("run", "words")
	p.expect(&p.stderr, "--no-stdin")
	p.signal(os.Interrupt)
	p.exits(130).printed("")

	p = start("run", "words")
	p.expect(&p.stderr, "waiting for stdin")
	_, err = write.WriteString("late input\n")
	check(t, err)
	check(t, write.Close())
	p.exits(0).printed("words\n\nlate input\n")
}
