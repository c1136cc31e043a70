package gitsync

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

const (
	lfsInstalled = `repo ws; cd ws; git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null
		git add .; git commit -qm track` + "\n"
	lfsHistory = lfsInstalled + `seq 50000 >model.bin; git add .; git commit -qm old; git tag old
		seq 60000 >model.bin; git commit -qam new` + "\n"
	// withoutLFS stands for an image that has no git-lfs.
	withoutLFS = `mkdir -p "$TOP/bin"; printf '#!/bin/sh\nexit 127\n' >"$TOP/bin/git-lfs"; chmod +x "$TOP/bin/git-lfs"
		PATH=$TOP/bin:$PATH` + "\n"
)

// exportedWithLFS has the real git-lfs set up the user's side, and judge what comes over.
func exportedWithLFS(t *testing.T, setup string) *fixture {
	if _, err := exec.LookPath("git-lfs"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs git-lfs")
	}
	return exported(t, setup)
}

func TestLFS(t *testing.T) {
	f := exportedWithLFS(t, lfsHistory)
	f.same(f.agent(withoutLFS+`touch -d 2001-01-01 model.bin; git status -s; echo more >>one; git commit -qam one
		git show --name-only --format=; git checkout -q old; tail -1 model.bin; git checkout -q main; tail -1 model.bin
		find "$GIT_DIR/lfs" -type f`), "one\n50000\n60000\n")
	f.agent(withoutLFS + `seq 70000 >model.bin; echo small >small.bin; : >empty.bin; git add .; git commit -qm newer
		seq 80000 >model.bin; git stash -q; seq 90000 >staged.bin; git add staged.bin`)
	f.importWork()
	f.same(f.user(`git lfs fsck; git status -s; git show HEAD:model.bin | head -1; git cat-file -s HEAD:empty.bin
		for name in HEAD:model stash:model :staged HEAD:small; do git cat-file --filters $name.bin | tail -1; done`),
		"Git LFS fsck OK\nA  staged.bin\nversion https://git-lfs.github.com/spec/v1\n0\n70000\n80000\n90000\nsmall\n")
}

func TestLFSHooksInTheWorkspace(t *testing.T) {
	f := exportedWithLFS(t, lfsInstalled+`git config core.hooksPath .husky/_; git lfs install --local
		printf '#!/bin/sh\necho "$0" >>"$1"; test ! -e stop\n' >.husky/_/commit-msg; chmod +x .husky/_/*`)
	f.same(f.agent(withoutLFS+`test -x .husky/_/post-checkout; git checkout -qb x; commit a.bin
		git log -1 --format=%s; touch stop; git commit -q --allow-empty -m stopped || echo refused
		git commit -q --allow-empty --no-verify -m past; git log -1 --format=%s`),
		"a.bin .husky/_/commit-msg\nrefused\npast\n")
}

func TestFirstLFSObjectsOutliveARefresh(t *testing.T) {
	f := exportedWithLFS(t, lfsInstalled+"rm -rf .git/lfs")
	f.agent("commit first.bin")
	f.importWork()
	f.user("commit mine.bin")
	f.refresh(true)
	// A container would not see the real store.
	f.user("mv .git/lfs ../away")
	f.same(f.agent("rm *.bin; git checkout -q .; cat *.bin"), "first.bin\nmine.bin\n")
}

func TestLFSInAFirstCommit(t *testing.T) {
	f := exportedWithLFS(t, "git init -qb main ws; cd ws; git lfs install --local; git lfs track '*.bin'")
	f.agent("commit first.bin")
	f.importWork()
	f.same(f.user("git lfs ls-files -n; git cat-file --filters main:first.bin"), "first.bin\nfirst.bin\n")
}

func TestLFSInAFork(t *testing.T) {
	f := exportedWithLFS(t, lfsHistory)
	f.agent("commit parent.bin")
	f.fork()
	f.same(f.agent("rm parent.bin; git checkout -q .; cat parent.bin; commit child.bin"), "parent.bin\n")
	f.importWork(keepUnder + "/heads/main")
	f.same(f.user("git cat-file --filters "+keepUnder+"/heads/main:child.bin"), "child.bin\n")
}

func TestNoRefMovesWithoutItsLFSObjects(t *testing.T) {
	for name, spoil := range map[string]string{
		"damaged": `echo NEW.bin >"$object"`,
		"missing": `rm -r "$GIT_DIR/lfs"`,
		"link":    `rm "$object"; ln -s "$PWD/new.bin" "$object"`,
		"fifo":    `rm "$object"; mkfifo "$object"`,
	} {
		t.Run(name, func(t *testing.T) {
			f := exportedWithLFS(t, lfsHistory)
			const all = summary + "; find .git/lfs -type f"
			before := f.user(all)
			f.agent(`commit new.bin; object=$(find "$GIT_DIR/lfs/objects" -type f); ` + spoil)
			for range 2 {
				f.importWork(`LFS object of "new.bin" is missing or damaged`, keepUnder+"/heads/main")
			}
			f.same(f.user(all), before)
		})
	}
}

func TestLFSObjectsAreBounded(t *testing.T) {
	f := exportedWithLFS(t, lfsHistory)
	const all = summary + "; find .git/lfs -type f"
	before := f.user(all)
	f.agent("seq 70000 >model.bin; git commit -qam large")
	f.options.MaxBytes = 100 << 10
	_, _, err := f.dir.Import(f.Context(), strings.NewReader(f.pack()), f.options)
	if err == nil || !strings.Contains(err.Error(), "LFS objects are over 100KiB") {
		t.Errorf("got %v", err)
	}
	f.same(f.user(all), before)
}

func TestLFSObjectThatIsNotAtHand(t *testing.T) {
	const object = `object=$(find .git/lfs/objects -name "$(seq 50000 | git lfs pointer --file /dev/stdin 2>/dev/null |
		sed -n 's/^oid sha256://p')"); `
	t.Run("missing", func(t *testing.T) {
		f := exportedWithLFS(t, lfsHistory+object+`rm "$object"`)
		f.refused("git checkout old model.bin", "git lfs fetch")
		f.same(f.agent("GIT_LFS_SKIP_SMUDGE=1 git checkout -q old model.bin; git status -s; tail -1 model.bin"),
			"M  model.bin\nsize 288894\n")
	})
	t.Run("damaged", func(t *testing.T) {
		f := exportedWithLFS(t, lfsHistory+object+`seq 50000 | tr 1 2 >"$object"`)
		f.refused("git checkout old model.bin", "damaged")
	})
	t.Run("none downloaded", func(t *testing.T) {
		f := exportedWithLFS(t, lfsHistory+"git show HEAD:model.bin >model.bin; git add .; rm -r .git/lfs/objects/*")
		f.same(f.agent("git checkout -q old; tail -1 model.bin; git checkout -q main"), "size 288894\n")
		f.agent("git commit -q --amend -m reworded")
		f.importWork()
		f.same(f.user("git log -1 --format=%s"), "reworded\n")
	})
	t.Run("skipped", func(t *testing.T) {
		f := exportedWithLFS(t, lfsHistory+"git lfs install --local --skip-smudge >/dev/null")
		f.same(f.agent("git checkout -q old; tail -1 model.bin"), "size 288894\n")
	})
}

func TestStagedLFSObjects(t *testing.T) {
	f := exportedWithLFS(t, lfsHistory)
	names, err := f.repo.StagedLFSObjects(f.Context())
	must(t, err)
	id := f.user("git lfs ls-files --long")[:64]
	if len(names) != 1 || !names[id[:2]+"/"+id[2:4]+"/"+id] {
		t.Errorf("got %v, want %s", names, id)
	}
}
