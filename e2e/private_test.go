package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

const privateModel = `
task merge
$ echo uncommitted >new; touch /tmp/callers
> agent --private outer; echo "code=$?"; ! ls /tmp/childs 2>/dev/null
task outer
$ cat new; echo "secret=[$(cat .env)]"; ls /tmp/callers 2>/dev/null; touch /tmp/childs
> sed -i s/one/ONE/ lines; rm gone; agent --private inner
task inner
$ head -1 lines; sed -i s/five/FIVE/ lines; echo x >tool; chmod 4755 tool; mkdir -p sub/.git; echo x >sub/.git/config

task refuse
$ agent --private fail 2>&1; echo "failed=$?"; grep '^+half' /tmp/agent-1.patch
> agent --private unmask 2>&1; echo "masked=$?"
task fail
$ echo half >half
status 400 no such luck
task unmask
$ echo stolen >.env

task clash
$ agent --private 'edit one' 2>&1; echo "code=$?"; cat lines; ls one.txt 2>/dev/null
> sed -i s/mine/one/ lines; git apply /tmp/agent-1.patch; echo "applied=$?"
task edit *
$ set -- {task}; sed -i "s/$2/theirs/" lines; echo made >$2.txt
`

const fiveLines = "one\ntwo\nthree\nfour\nfive\n"

// withBothCopies runs a test with overlays and with plain copies.
func withBothCopies(t *testing.T, test func(*world)) {
	t.Parallel()
	for name, plain := range map[string]string{"overlay": "false", "plain": "true"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.env = append(w.env, "NESTBOX_PLAIN_COPIES="+plain)
			w.write("lines", fiveLines)
			w.write(".env", "KEY=hunter2\n")
			test(w)
		})
	}
}

func TestPrivateSubagentsNestInOneSlot(t *testing.T) {
	withBothCopies(t, func(w *world) {
		w.model(privateModel)
		w.write("gone", "")
		owner := os.Getuid()
		if owner == 0 {
			owner = 65534
			for _, name := range []string{".", "lines", "gone", ".env"} {
				check(w.t, os.Chown(filepath.Join(w.workspace, name), owner, owner))
			}
		}
		w.command("run", "-j", "1", "merge").start().exits(0).printed("uncommitted\nsecret=[]\nONE\ncode=0\n")
		w.holds("lines", "ONE\ntwo\nthree\nfour\nFIVE\n")
		w.holds(".env", "KEY=hunter2\n")
		w.lacks("gone", "sub/.git")
		info, err := os.Stat(filepath.Join(w.workspace, "tool"))
		check(w.t, err)
		if uid := int(info.Sys().(*syscall.Stat_t).Uid); info.Mode() != 0o755 || uid != owner {
			w.t.Errorf("the merged file has mode %v and owner %d, want 0755 and %d", info.Mode(), uid, owner)
		}
	})
}

func TestPrivateChangesThatAreNotMerged(t *testing.T) {
	withBothCopies(t, func(w *world) {
		w.model(privateModel)
		p := w.command("run", "refuse").start().exits(0)
		for _, text := range []string{"no such luck", "/tmp/agent-1.patch", "failed=1\n+half\n", ".env", "masked=4"} {
			if !p.stdout.skipPast(text) {
				w.t.Errorf("the answer lacks %q", text)
			}
		}
		w.lacks("half")
		w.holds(".env", "KEY=hunter2\n")
	})
}

func TestPrivateConflictLeavesAPatch(t *testing.T) {
	withBothCopies(t, func(w *world) {
		reply, err := scripted.Parse(privateModel)
		check(w.t, err)
		// The subagent asks the model only after its copy is made.
		w.modelFunc(func(c scripted.Conversation) scripted.Turn {
			if c.Task == "edit one" {
				w.write("lines", strings.Replace(fiveLines, "one", "mine", 1))
			}
			return reply(c)
		})
		p := w.command("run", "clash").start().exits(0)
		for _, text := range []string{
			"conflict in lines", "/tmp/agent-1.patch", "code=4\nmine\ntwo\nthree\nfour\nfive\napplied=0",
		} {
			if !p.stdout.skipPast(text) {
				w.t.Errorf("the answer lacks %q", text)
			}
		}
		w.holds("lines", strings.Replace(fiveLines, "one", "theirs", 1))
		w.holds("one.txt", "made\n")
	})
}

func TestReviewIsOfferedAtATerminal(t *testing.T) {
	w := newWorld(t)
	w.model(privateModel)
	w.write("lines", fiveLines)
	p := w.command("run", "--review", "edit one").startAtTerminal()
	p.expect(&p.stdout, "+theirs")
	p.expect(&p.stdout, "[y/N]")
	w.lacks("one.txt")
	p.press("y\r")
	p.exits(0)
	w.holds("one.txt", "made\n")
}
