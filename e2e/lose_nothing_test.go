package e2e

import (
	"os"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

func TestCommitsOutliveTheSandboxsGitDirectory(t *testing.T) {
	w := newRepoWorld(t)
	w.onHost("echo old >a; git add a; git commit -qm a; echo mine >a")
	w.model(`task work
		$ git stash -q; echo new >b; git add b; git commit -qm second
		$ rm -rf .git; git init -q`)
	_, said := w.run(0, "run", "work")
	kept := "refs/nestbox/" + w.lastRun()
	wantAll(t, said, "destroyed", kept+"/heads/main")
	w.hostPrints("git log -1 --format=%s; git show "+kept+"/heads/main:b "+kept+"/stash:a", "a\nnew\nmine\n")
}

func TestAPrivateSubagentsLargeBuildOutputDoesNotStopItsMerge(t *testing.T) {
	w := newWorld(t)
	w.onHost("echo target >.gitignore")
	w.model(`task top
		$ agent --private build
		task build
		$ echo new >source; mkdir target; head -c 3000000 /dev/urandom >target/program`)
	_, said := w.run(0, "run", "--snapshot-size", "1m", "top")
	wantAll(t, said, "are left out: target")
	w.hostPrints("ls; cat source", "source\nnew\n")
}

func TestAReviewResumesInAMovedWorkspaceWithItsIgnoreRules(t *testing.T) {
	w := newRepoWorld(t)
	w.onHost("mkdir sub; echo out >.gitignore")
	w.model(`task first
		$ cd sub; echo new >first
		task second
		$ echo new | tee out other >/dev/null; git add other; git commit -qm moved; pwd`)
	w.run(0, "run", "--review", "first")
	w.onHost("echo other >.gitignore")
	moved := w.workspace + "-moved"
	check(t, os.Rename(w.workspace, moved))
	t.Cleanup(func() { check(t, os.RemoveAll(moved)) })
	w.workspace = moved
	answer, _ := w.run(0, "resume", "-C", moved, w.lastRun(), "second")
	wantAll(t, answer, moved+"/sub")
	w.hostPrints(`nestbox diff --no-ignored | grep '^+++'; git for-each-ref --format='%(subject)' refs/nestbox
		nestbox apply 2>/dev/null; ls sub`, "+++ b/sub/first\n+++ b/sub/other\nmoved\nfirst\nother\nout\n")
}

func TestARemoteEngineGetsTheCurrentFilesOfALargeLFSStore(t *testing.T) {
	requireLFS(t)
	w := remoteWorld(t, true)
	w.env = append(w.env, "NESTBOX_IMAGE="+containertest.Debian(t))
	w.onHost(`git lfs install; git lfs track '*.bin'; seq 300000 >model.bin; git add .gitattributes model.bin
		git commit -qm old; seq 1000 >model.bin; git commit -qam new`)
	const work = `set -e; rm model.bin; git checkout -q model.bin; tail -1 model.bin
		git checkout -q HEAD~ model.bin || git checkout -q HEAD model.bin
		echo more >>model.bin; git commit -qam newer`
	p := w.command("exec", "--snapshot-size", "1m", "--", "sh", "-c", work).start().exits(0)
	p.wantOutput(&p.stderr, "the LFS objects are over --snapshot-size").printed("1000\n")
	w.hostPrints("git cat-file --filters HEAD:model.bin | tail -2; git status -s", "1000\nmore\n?? .env\n")
}

func TestABareForcedUndoGoesOnWithWhatTheLastOneLeft(t *testing.T) {
	w := newWorld(t)
	w.write("a", "old\n")
	w.run(0, "exec", "--snapshot-size", "1m", "--", "sh", "-c", "echo new >a; head -c 3000000 /dev/urandom >large")
	w.run(4, "undo")
	w.run(0, "undo", "--force")
	w.hostPrints("ls; cat a", "a\nold\n")
}
