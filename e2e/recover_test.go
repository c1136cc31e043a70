package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
)

// killWhen kills a run once it has started a command with this text, which shows that those before it have finished.
func (p *process) killWhen(text string) (run string) {
	p.awaitCommand(text)
	p.signal(syscall.SIGKILL)
	p.exits(-1)
	p.w.awaitStop()
	return p.w.lastRun()
}

func (p *process) awaitCommand(text string) {
	p.w.waitFor("the command "+text, func() bool {
		for _, start := range p.w.runs() {
			for _, command := range eventsOf[*journal.CommandStart](p.w, start.Run) {
				if strings.Contains(command.Command, text) {
					return true
				}
			}
		}
		return false
	})
}

// stashWorld has a repository with an edit of the user's, which stashAndCommit leaves in the stash alone.
func stashWorld(t *testing.T) *world {
	w := newRepoWorld(t)
	w.onHost("echo one >a; git add a; git commit -qm a; echo mine >a")
	return w
}

const stashAndCommit = "git stash -q; echo new >b; git add b; git commit -qm sandbox"

func TestResumeImportsTheStashAndCommitOfAKilledExec(t *testing.T) {
	w := stashWorld(t)
	p := w.startHeld(stashAndCommit)
	p.signal(syscall.SIGKILL)
	p.exits(-1)
	run := w.lastRun()
	w.onHost("rm -rf $XDG_CACHE_HOME/nestbox")
	for _, args := range [][]string{{"clean"}, {"exec", "true"}} {
		_, stderr := w.run(0, args...)
		wantAll(t, stderr, "has work waiting: what it did in git", "nestbox resume "+run)
	}
	w.run(0, "resume")
	w.hostPrints("git log -1 --format=%s; git show stash:a; git status -s; ls $NESTBOX_STATE_DIR/pending",
		"sandbox\nmine\n?? waiting\n")
	w.run(0, "undo", "--force", run)
	w.hostPrints("git log -1 --format=%s; git stash list; cat a", "a\nmine\n")
}

func TestALostEngineLeavesCommitsForAUserWhoHasMovedOn(t *testing.T) {
	w := stashWorld(t)
	p := w.command("exec", "--", "sh", "-ec", stashAndCommit+untilReleased).givingTheEngine(engineTimeout)
	proxy := p.proxyEngine(func(*engineProxy, int, *http.Request) {})
	p.start()
	w.waitForFile("waiting")
	proxy.goAway()
	run := w.lastRun()
	p.exits(125).wantOutput(&p.stderr, "nestbox resume "+run)

	w.onHost("git commit -q --allow-empty -m later")
	_, stderr := w.run(0, "resume", run)
	wantAll(t, stderr, "you changed branch main meanwhile")
	w.hostPrints("git log -1 --format=%s; git log -1 --format=%s refs/nestbox/"+run+"/heads/main; git show stash:a",
		"later\nsandbox\nmine\n")
}

func TestAKilledReviewAndItsPrivateSubagentKeepTheirWork(t *testing.T) {
	w := newRepoWorld(t)
	w.model(`task top
		$ echo top >top; git add top; git commit -qm top
		$ agent --private sub
		task sub
		$ echo sub >sub; git add sub; git commit -qm sub
		$ sleep 1000`)
	run := w.command("run", "--review", "top").start().killWhen("sleep")
	_, stderr := w.run(0, "clean", "--max-size", "0")
	wantAll(t, stderr, "the changes in its copy", "private agents (1)")
	w.hostPrints(`nestbox diff 2>/dev/null | grep '^+[a-z]'; nestbox diff --agent 1 | grep '^+[a-z]'; ls
		nestbox apply 2>/dev/null; ls; git log -1 --format=%s
		git for-each-ref --format='%(subject)' refs/nestbox/`+run, "+top\n+sub\ntop\nfirst\nsub\ntop\n")
}

func TestAKilledRemoteRunComesBackWithItsCommits(t *testing.T) {
	w := remoteWorld(t, true)
	// Without undo nothing is fetched before the turn ends.
	w.model("task edit\n$ echo two >>a; git commit -qam second; echo new >b\n$ sleep 1000\n$ cat a b\n= {last}")
	w.command("run", "--no-undo", "edit").start().killWhen("sleep")
	w.hostPrints("echo mine >c; nestbox diff 2>/dev/null | grep '^+[a-z]'; cat a", "+two\n+new\none\n")
	answer, _ := w.run(0, "resume")
	wantAll(t, answer, "one\ntwo\nnew")
	w.hostPrints("cat a b c; git log -1 --format=%s; git status -s",
		"one\ntwo\nnew\nmine\nsecond\n?? .env\n?? b\n?? c\n")
}
