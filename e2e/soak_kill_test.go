package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/run/pending"
)

const killedWorkspace = `
git init -q -b main; git config user.name User; git config user.email user@example.com
mkdir -p src/deep empty; for i in $(seq 200); do echo $i >src/$i; done
echo deep >src/deep/file; echo tool >tool; chmod 755 tool; ln -s tool link; head -c 3000000 /dev/urandom >large
git add -A; git commit -qm first; echo untracked >notes`

// killedRun changes files in every way, from the root, from subagents and through a merge, and commits.
const killedRun = `
task root
$ for i in $(seq 100); do echo changed >>src/$i; done; rm -r src/deep notes; chmod 600 tool
> head -c 3000000 /dev/urandom >large
$ agent plain & agent --private private & wait
$ rm link; mkdir link; rmdir empty; git add -A; git commit -qm agent; git branch other
= done
task plain
$ mkdir made; for i in $(seq 50); do echo $i >made/$i; done
task private
$ rm src/15?; for i in $(seq 50); do echo $i >src/new-$i; done
`

// killedRunEvents is about how many events that run has.
const killedRunEvents = 44

// stopLimit is how long a container may outlive nestbox. Only the full soak, which has the machine to itself,
// holds it to that.
const stopLimit = 5 * time.Second

// restorable describes what undo has to bring back: the files, and git's branches and index.
func (w *world) restorable() string {
	return w.files() +
		w.onHost("git for-each-ref refs/heads; git ls-files --stage; "+
			"find .git -name '*.lock'; git fsck --no-dangling")
}

func TestSoakKillAtAnyMoment(t *testing.T) {
	trials(t, 1, 100, func(w *world, random *rand.Rand) {
		killAndRecover(w, random, func(p *process) {
			// The start-up has few events, and would otherwise get few of the kills.
			events, delay := max(0, random.IntN(killedRunEvents+6)-6), upTo(random, 60*time.Millisecond)
			w.t.Logf("%v after event %d", delay, events)
			w.awaitEvents(p, events)
			time.Sleep(delay)
		})
	})
}

// This moment is too short for chance to find, and the only one at which the real repository is written.
func TestSoakKillWhileCommitsComeOver(t *testing.T) {
	trials(t, 1, 15, func(w *world, random *rand.Rand) {
		killAndRecover(w, random, func(p *process) {
			deadline := time.Now().Add(waitLimit)
			for ; !p.hasEnded() && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
				if _, err := os.Stat(filepath.Join(w.workspace, ".git", "index.lock")); err == nil {
					break
				}
			}
			time.Sleep(upTo(random, 60*time.Millisecond))
		})
	})
}

// recover has resume recover a run's work. Without a model it goes no further.
func (w *world) recover(run string) {
	p := w.command("resume", run)
	p.Env = append(slices.Clip(p.Env), "NESTBOX_BASE_URL=not a URL")
	p.start().exitCode()
	p.wantOutput(&p.stderr, "recovered the work of run")
}

// killAndRecover kills a run when await returns, and wants all of it taken back.
func killAndRecover(w *world, random *rand.Rand, await func(*process)) {
	w.program = staticBuild(w.t)
	w.onHost(killedWorkspace)
	w.model(killedRun)
	before := w.restorable()

	p := w.command("run", "root").start()
	await(p)
	_ = p.Process.Signal(syscall.SIGKILL) // It may have finished.
	killed := time.Now()
	code := p.exitCode()
	w.awaitStop()
	took := time.Since(killed)
	w.t.Logf("code %d, containers stopped in %v", code, took)
	if code > 0 || soakFull && took > stopLimit {
		w.t.Error("the run failed by itself, or its containers outlived it")
	}
	w.checkJournals()

	for _, start := range w.runs() {
		if random.IntN(3) == 0 {
			undo := w.command("undo", "--force", start.Run).start()
			time.Sleep(upTo(random, 100*time.Millisecond))
			_ = undo.Process.Signal(syscall.SIGKILL)
			undo.exitCode()
		}
		w.command("undo", "--force", start.Run).start().exits(0)
	}
	w.wantSameLines("the restored workspace", w.restorable(), before)

	var left []string
	for _, start := range w.runs() {
		if pending.Of(w.stateDir(), start.Run) != nil {
			// The run was undone, so its work is only set aside.
			w.recover(start.Run)
			w.wantSameLines("the workspace after a recovery", w.restorable(), before)
		}
		left = append(left, w.leftovers(start.Run)...)
	}
	w.command("exec", "--", "true").start().exits(0)
	for _, start := range w.runs() {
		for _, name := range w.leftovers(start.Run) {
			if slices.Contains(left, name) {
				w.t.Errorf("the next start has left %s", name)
			}
		}
	}
	w.hostPrints("find $NESTBOX_STATE_DIR/pending $TMPDIR -mindepth 1", "")
	w.sweep()
}
