package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// untilReleased ends a command that has to be under way while the test acts.
const untilReleased = "; touch waiting; until [ -e release ]; do sleep 0.05; done"

func (w *world) startHeld(script string) *process {
	p := w.command("exec", "--", "sh", "-ec", script+untilReleased).start()
	w.waitForFile("waiting")
	return p
}

func newRepoWorld(t *testing.T) *world {
	w := newWorld(t)
	w.env = append(w.env, "NESTBOX_IMAGE="+containertest.Debian(t))
	w.onHost("git init -q -b main; git config user.name User; git config user.email user@example.com; " +
		"git commit -q --allow-empty -m first")
	return w
}

func TestUndoKeepsTheUsersEditOfAMaskedFile(t *testing.T) {
	w := newWorld(t)
	w.onHost("echo A=example >.env; cp .env sample")
	run := w.startHeld("cp sample made")
	w.onHost("echo A=mine >.env; touch release")
	run.exits(0)
	w.command("undo").start().exits(0)
	w.hostPrints("cat .env; ls", "A=mine\nsample\n")
}

func TestUndoOfAKilledRunNeedsForce(t *testing.T) {
	w := newRepoWorld(t)
	run := w.startHeld("touch made")
	id := w.lastRun()
	run.signal(syscall.SIGKILL)
	run.exits(-1)
	refused := w.command("undo").start().exits(4)
	refused.expect(&refused.stderr, "the run was killed")
	refused.expect(&refused.stderr, "  made\n")
	w.command("undo", "--force").start().exits(0)
	w.hostPrints("ls", "")

	lent := "ls $NESTBOX_STATE_DIR/pending"
	w.hostPrints(lent, id+"\n"+id+".lock\n")
	w.command("exec", "true").start().exits(0)
	w.hostPrints(lent, "")
	w.command("clean").start().exits(0)
}

func TestUndoOfOverlappingRunsNeedsForce(t *testing.T) {
	w := newWorld(t)
	first := w.startHeld("touch first")
	id := w.lastRun()
	w.command("undo").start().exits(2)
	w.command("exec", "touch", "second", "release").start().exits(0)
	first.exits(0)
	for _, run := range []string{id, w.lastRun()} {
		refused := w.command("undo", run).start().exits(4)
		refused.expect(&refused.stderr, "worked here at the same time")
		refused.expect(&refused.stderr, "  second\n")
	}
	w.command("undo", "--force", id).start().exits(0)
	w.hostPrints("ls", "")
}

func TestUndoKeepsTheUsersEditsBetweenTurns(t *testing.T) {
	w := newWorld(t)
	w.model("task one\n$ touch one\n= first done\ntask two\n$ touch two\n= second done\n")
	run := w.command()
	lines, err := run.StdinPipe()
	check(t, err)
	run.start()
	_, err = lines.Write([]byte("one\n"))
	check(t, err)
	run.expect(&run.stdout, "first done")
	w.touch("mine")
	_, err = lines.Write([]byte("two\nq\n"))
	check(t, err)
	run.exits(0)
	w.hostPrints("ls", "mine\none\ntwo\n")
	w.command("undo").start().exits(0)
	w.hostPrints("ls", "mine\n")
}

func TestGitLeavesABranchThatTheUserMoved(t *testing.T) {
	w := newRepoWorld(t)
	run := w.startHeld("git commit -q --allow-empty -m agent")
	w.onHost("git commit -q --allow-empty -m user; touch release")
	run.exits(0).expect(&run.stderr, "kept as refs/nestbox/")
	w.hostPrints("git log --format=%s", "user\nfirst\n")
	w.hostPrints("git for-each-ref --format='%(subject)' refs/nestbox", "agent\n")
}

func TestGitAndUndoKeepTheOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act for another user")
	}
	w := newRepoWorld(t)
	w.onHost("mkdir directory; echo old >directory/file; chown -R 4242:4242 .")
	w.command("exec", "--", "sh", "-ec", "rm -r directory; touch new; git add new; git commit -qm agent").
		start().exits(0)
	const log = "git -c safe.directory='*' log --format=%s"
	w.hostPrints(log, "agent\nfirst\n")
	w.command("undo").start().exits(0)
	w.hostPrints(log+"; cat directory/file", "first\nold\n")
	check(t, filepath.Walk(w.workspace, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Sys().(*syscall.Stat_t).Uid != 4242 {
			t.Errorf("%s has another owner", strings.TrimPrefix(path, w.workspace))
		}
		return err
	}))
}
