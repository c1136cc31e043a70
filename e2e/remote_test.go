package e2e

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

func remoteWorld(t *testing.T, repository bool) *world {
	w := newWorld(t)
	w.behindTLS()
	w.hostPrints("echo one >a; echo KEY="+frontSecret+" >.env", "")
	if repository {
		w.hostPrints(`git init -qb main; git config user.name U; git config user.email u@example.com
			git remote add origin https://u:`+frontSecret+`@example.com/r; git add a; git commit -qm first`, "")
	}
	return w
}

func TestRemoteConversation(t *testing.T) {
	w := remoteWorld(t, true)
	w.model(`task first
		$ echo two >>a; git commit -qam second; git log --format=%s; git status -s; wc -c <.env; echo x >.env
		$ echo new >b
		= {1}
		task second
		$ cat mine; git log -1 --format=%s; echo later >c
		= {1}`)
	p := w.command()
	input, err := p.StdinPipe()
	check(t, err)
	p.start()
	_, _ = io.WriteString(input, "first\n")
	p.expect(&p.stdout, "second\nfirst\n0")
	w.hostPrints("cat a b .env; git log --format=%s; git status -s",
		"one\ntwo\nnew\nKEY="+frontSecret+"\nsecond\nfirst\n?? .env\n?? b\n")
	w.hostPrints("echo edited >mine; git add mine; git commit -qm third", "")
	_, _ = io.WriteString(input, "second\n")
	p.expect(&p.stdout, "edited\nthird")
	check(t, input.Close())
	p.exits(0).wantOutput(&p.stderr, "commands work on a copy", "do not come back: .env")
	w.hostPrints("nestbox diff | grep '^+[a-z]'; nestbox undo --to 1 2>/dev/null; ls; cat a",
		"+two\n+new\n+later\na\nmine\none\ntwo\n")
}

func TestRemoteConflictLosesNothing(t *testing.T) {
	w := remoteWorld(t, false)
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if len(c.Results) > 0 {
			return scripted.Turn{Text: "done"}
		}
		if err := os.WriteFile(filepath.Join(w.workspace, "a"), []byte("mine\n"), 0o644); err != nil {
			t.Error(err)
		}
		return scripted.Bash("echo theirs >a; echo new >b")
	})
	p := w.command("run", "edit").start().exits(4)
	p.wantOutput(&p.stderr, "conflict with yours in a", "nestbox apply")
	w.hostPrints("ls; cat a; nestbox diff | grep '^+[a-z]'", "a\nmine\n+theirs\n+new\n")
	w.hostPrints("echo one >a; nestbox apply 2>/dev/null; cat a b", "theirs\nnew\n")
}

func TestRemoteKeepsTimesAndSetsIgnoredFilesAside(t *testing.T) {
	w := remoteWorld(t, false)
	w.onHost("echo log >.gitignore; touch -t 200101010101 out")
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if len(c.Results) > 0 {
			return scripted.Turn{Text: "done"}
		}
		if err := os.WriteFile(filepath.Join(w.workspace, "log"), []byte("mine\n"), 0o644); err != nil {
			t.Error(err)
		}
		return scripted.Bash("echo theirs >log; test a -nt out && echo stale >b")
	})
	p := w.command("run", "edit").start().exits(0)
	p.wantOutput(&p.stderr, "set aside: log (nestbox diff --aside)")
	w.hostPrints("cat b log; nestbox apply --aside 2>/dev/null; cat log", "stale\nmine\ntheirs\n")
}

func TestRemotePrivateSubagentInAReview(t *testing.T) {
	w := remoteWorld(t, true)
	w.model(`task top
		$ git branch side; agent --private sub; cat b
		task sub
		$ echo new >b; git branch --list side; git add b; git commit -qm aside`)
	p := w.command("run", "--review", "top").start().exits(0)
	p.wantOutput(&p.stdout, "side\n", "new")
	w.hostPrints("ls; git branch; git log -1 --format=%s --glob='refs/nestbox/*/agent-1/*'; "+
		"nestbox apply 2>/dev/null; cat b", "a\n* main\naside\nnew\n")
}

func TestRemoteMap(t *testing.T) {
	w := remoteWorld(t, false)
	w.hostPrints(`printf 'cat a >b\necho two >>a\n' >"$HOME/tasks.txt"
		nestbox map --exec "$HOME/tasks.txt" >/dev/null 2>&1
		cat a b; nestbox undo 2>/dev/null; ls`, "one\ntwo\none\na\n")
}

func TestRemoteAsk(t *testing.T) {
	w := remoteWorld(t, false)
	w.modelFunc(func(scripted.Conversation) scripted.Turn {
		return scripted.Answer(`{"command": "cp a b", "explanation": "Copies a.", "risk_level": "medium"}`)
	})
	w.command("ask", "--no-explain", "copy a").start().exits(0)
	w.hostPrints("cat b", "one\n")
}

func TestRemoteReadOnly(t *testing.T) {
	w := remoteWorld(t, true)
	w.hostPrints("head -c 3000000 /dev/zero >big; git init -q --bare old.git; "+
		"git -C old.git remote add o https://u:"+frontSecret+"@example.com/r", "")
	p := w.command("exec", "--read-only", "--snapshot-size", "1m", "--",
		"sh", "-c", "ls; git log --format=%s; touch b || git tag v").start().exits(128)
	p.wantOutput(&p.stderr, "Read-only file system", "does not come back: big").printed("a\nold.git\nfirst\n")

	p = w.command("exec", "--mount", tempDir(t)+":/mnt/data:rw", "--", "true").start().exits(125)
	p.wantOutput(&p.stderr, "leave out :rw")
	p = w.command("exec", "--image", "host", "--", "true").start().exits(125)
	p.wantOutput(&p.stderr, "use --image toolbox")
}

func TestRemoteGitKeepsWhatTheCopyLacks(t *testing.T) {
	w := remoteWorld(t, true)
	w.onHost("head -c 3000000 /dev/zero >big; git add big; git commit -qm big")
	p := w.command("exec", "--snapshot-size", "1m", "--", "git", "commit", "-qam", "all").start().exits(0)
	p.wantOutput(&p.stderr, `git would delete "big"`)
	w.hostPrints("git log -1 --format=%s; git status -s", "big\n?? .env\n")

	// Uncompressed, the object would show the secret to the front if it were sent.
	w.onHost("git -c core.compression=0 add .env")
	p = w.command("exec", "--mask", ".env", "--", "ls", "-A").start().exits(0)
	p.wantOutput(&p.stderr, "has no git repository: .env is masked").printed(".env\na\nbig\n")
}

func TestRemoteMergeIsHandedBack(t *testing.T) {
	w := remoteWorld(t, true)
	w.onHost(`git checkout -qb side; echo side >a; echo new >b; git add a b; git commit -qm side
		git checkout -q main; echo main >a; git commit -qam main`)
	w.command("exec", "--", "git", "merge", "side").start().exits(1)
	w.hostPrints("git status -suno", "UU a\nA  b\n")
	w.command("exec", "--", "sh", "-c", "echo both >a; git commit -qam merged").start().exits(0)
	w.hostPrints("git log -1 --format=%s HEAD^2; git status -suno; ls .git | grep MERGE_ || :", "side\n")
	w.command("undo").start().exits(0)
	w.hostPrints("git merge --abort; git status -suno; cat a", "main\n")
}

// The engine has the same kernel, as for a CI job that is a container.
func TestEngineWithOtherFiles(t *testing.T) {
	t.Parallel()
	t.Run("a copy at the same path", func(t *testing.T) {
		w, decoy := newWorld(t), tempDir(t)
		w.hostPrints("echo one >a; cp -a . "+decoy, "")
		w.behindSocket(&front{elsewhere: func(source string) string {
			return strings.Replace(source, w.workspace, decoy, 1)
		}})
		p := w.command("exec", "--", "cp", "a", "b").start().exits(0)
		p.wantOutput(&p.stderr, "is not this machine's")
		w.hostPrints("cat b; ls "+decoy, "one\na\n")
	})
	t.Run("nothing there", func(t *testing.T) {
		w, empty := newWorld(t), tempDir(t)
		w.behindSocket(&front{elsewhere: func(source string) string { return filepath.Join(empty, source) }})
		w.env = append(w.env, "NESTBOX_IMAGE="+containertest.Busybox(t))
		// There is no model.
		p := w.command("doctor").start().exits(1)
		p.wantOutput(&p.stdout, "copied to the engine and back")
		if made, _ := os.ReadDir(empty); len(made) > 0 {
			t.Errorf("the engine has made %v", made)
		}
	})
	t.Run("the same files", func(t *testing.T) {
		w, relay := newWorld(t), &front{sees: true}
		w.behindSocket(relay)
		w.hostPrints("nestbox exec --image host -- touch a; nestbox exec --image host -- ls", "a\n")
		if looks := relay.looks.Load(); looks != 1 {
			t.Errorf("%d containers have looked, want 1", looks)
		}
	})
}
