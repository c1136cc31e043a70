package e2e

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/pending"
)

// The tests named TestSoak put nestbox through faults at seeded moments. The soak suite runs them at their
// full sizes, and the default suite runs a small sample.
var (
	soakSeed   = flag.Uint64("soak.seed", 1, "the seed of the first trial; each further trial has the next")
	soakTrials = flag.Int("soak.trials", 0, "how many trials each test makes, in place of its own count")
	soakFull   = inSuite("soak")
)

func soakSize[T int | time.Duration](small, full T) T {
	if soakFull {
		return full
	}
	return small
}

func trialCount(small, full int) int {
	if *soakTrials > 0 {
		return *soakTrials
	}
	return soakSize(small, full)
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// trials runs a trial for each seed, in a world of its own. A trial is named after its seed.
func trials(t *testing.T, small, full int, trial func(w *world, random *rand.Rand)) {
	t.Parallel()
	if trialCount(small, full) == 0 {
		requireSuite(t, "soak")
	}
	for i := range uint64(trialCount(small, full)) {
		seed := *soakSeed + i
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { trial(newWorld(t), seeded(seed)) })
	}
}

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most)))
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// exitCode waits for the end of the process.
func (p *process) exitCode() int {
	p.w.t.Helper()
	p.w.waitFor("nestbox to end", p.hasEnded)
	return p.ProcessState.ExitCode()
}

// messages returns what nestbox printed on stderr, from its first message on.
func messages(p *process) string {
	_, text, _ := strings.Cut("\n"+p.stderr.String(), "\nnestbox: ")
	return text
}

func (w *world) journals() []string {
	paths, _ := filepath.Glob(journal.Path(w.stateDir(), "*"))
	return paths
}

// awaitEvents returns as soon as the journals have that many lines, or p has ended. So a moment is a place in the
// run, however fast the machine is.
func (w *world) awaitEvents(p *process, count int) {
	deadline := time.Now().Add(waitLimit)
	for ; !p.hasEnded() && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		lines := 0
		for _, path := range w.journals() {
			data, _ := os.ReadFile(path)
			lines += bytes.Count(data, []byte("\n"))
		}
		if lines >= count {
			return
		}
	}
}

// checkJournals wants every journal intact, and readable by the commands.
func (w *world) checkJournals() {
	w.t.Helper()
	for _, path := range w.journals() {
		data, err := os.ReadFile(path)
		check(w.t, err)
		if verdict, err := journal.Verify(bytes.NewReader(data), false); err != nil || !verdict.Intact {
			w.t.Errorf("%s is not intact: %+v, %v", path, verdict.Fault, err)
		}
	}
	w.command("runs").start().exits(0)
	if len(w.runs()) > 0 {
		w.command("log", w.lastRun()).start().exits(0)
	}
}

// lines returns the lines of a file in the workspace, and none if it is missing.
func (w *world) lines(name string) []string {
	data, _ := os.ReadFile(filepath.Join(w.workspace, name))
	return strings.Fields(string(data))
}

// files describes all that is in the workspace but .git, a line for each path.
func (w *world) files() string {
	var text strings.Builder
	check(w.t, filepath.Walk(w.workspace, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		} else if info.Name() == ".git" {
			return filepath.SkipDir
		}
		target, _ := os.Readlink(path)
		data, _ := os.ReadFile(path)
		name := strings.TrimPrefix(path, w.workspace)
		fmt.Fprintf(&text, "%s %v %s %.8x\n", name, info.Mode(), target, sha256.Sum256(data))
		return nil
	}))
	return text.String()
}

// wantSameLines names the lines that differ.
func (w *world) wantSameLines(what, got, want string) {
	w.t.Helper()
	for line := range strings.Lines(got) {
		if !strings.Contains("\n"+want, "\n"+line) {
			w.t.Errorf("%s has %q", what, line)
		}
	}
	for line := range strings.Lines(want) {
		if !strings.Contains("\n"+got, "\n"+line) {
			w.t.Errorf("%s lacks %q", what, line)
		}
	}
}

// awaitStop waits until no container of the world's runs is running.
func (w *world) awaitStop() {
	w.t.Helper()
	for _, start := range w.runs() {
		w.waitFor("the containers to stop", func() bool { return len(w.containers(start.Run, false)) == 0 })
	}
}

// sweep removes what runs that could not clean up have left, and gives up the work that is waiting in it. The engine
// may still be making a container for one.
func (w *world) sweep() {
	w.t.Helper()
	for _, start := range w.runs() {
		if pending.Of(w.stateDir(), start.Run) != nil {
			w.command("clean", "--discard", start.Run).start().exits(0)
		}
		w.waitFor("the leftovers to go", func() bool {
			w.command("clean").start().exits(0)
			return len(w.leftovers(start.Run)) == 0
		})
	}
}
