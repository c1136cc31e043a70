package gitsync

import (
	"os/exec"
	"strings"
	"testing"
)

func TestPartialClones(t *testing.T) {
	skipIfShort(t)
	for _, filter := range []string{"blob:none", "tree:0"} {
		t.Run(filter, func(t *testing.T) {
			f := exported(t, `repo main; cd main; mkdir in out; commit in/a; commit out/b; git rm -q one; commit three
				git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true; cd ..
				git clone -q --sparse --filter=`+filter+` "file://$PWD/main" ws; cd ws; git sparse-checkout set in
				git config remote.origin.uploadpack "touch $TOP/fetched; git-upload-pack"; mv ../main ../offline
				`+saveFiles)
			f.options.Masked = []string{".env"}
			const missing = `git rev-list --objects --missing=print origin/main | grep '^?'`
			before := f.user(summary + ";" + missing)
			f.agent(`commit in/c; commit four; echo a >two; git stash -q; echo b >two; git add two`)
			moves := f.importWork()
			f.same(f.user(summary+"; git status -s"), f.agent(summary+"; git status -s"))
			f.cleanUndo(moves)
			f.same(f.user(summary+";"+missing+"; git status -s; test ! -e ../fetched"), before)

			// What no remote has promised still has to be there.
			f.refresh(true)
			f.agent(`tree=$(printf '100644 blob %s\tx\n' $(echo lost | git hash-object --stdin) | git mktree --missing)
				git branch broken $(git commit-tree -m broken $tree)`)
			if _, _, err := f.dir.Import(t.Context(), strings.NewReader(f.pack()), f.options); err == nil {
				t.Error("a commit that lacks a file was imported")
			}
			f.user("test ! -e ../fetched")
		})
	}
}

func TestReftable(t *testing.T) {
	skipIfShort(t)
	if exec.Command("git", "init", "-q", "--ref-format=reftable", t.TempDir()).Run() != nil {
		t.Skip("needs git 2.45 or later")
	}
	const stashes = `echo a >one; git stash -q; echo b >two; git stash push -qm 'the second'`
	for name, c := range map[string]struct{ setup, work, note string }{
		"commit": {setup: diverged, work: `commit five; git tag -am text v1; git branch -m main/sub`},
		"unborn": {setup: `git init -qb main ws`, work: `commit one`},
		"stash":  {diverged + stashes, `git stash drop -q 'stash@{1}'; echo c >one; git stash -q`, "deleted/stash"},
		"finish": {setup: diverged + `! git cherry-pick main..side`, work: resolve + `git cherry-pick --continue`},
		"rebase": {diverged, `! git rebase -r side`, "is unfinished"},
		"merge":  {diverged + `echo a >two`, `! git merge --autostash side`, "autostash"},
		"linked": {setup: `repo main; git -C main worktree add -q ../ws`, work: `commit three; git checkout -qb next`},
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, "export GIT_DEFAULT_REF_FORMAT=reftable; "+c.setup+"\ncd \"$TOP/ws\"; "+saveFiles)
			const state = progress + `; git for-each-ref refs/rewritten; git rev-parse -q --verify MERGE_AUTOSTASH || :`
			before := f.user(state)
			f.same(f.user("git rev-parse --show-ref-format")+f.agent(state), "reftable\n"+before)
			f.agent(c.work)
			moves := f.importWork(strings.Fields(c.note)...)
			f.same(f.user(state), f.agent(state))
			f.refresh(false)
			f.cleanUndo(moves)
			f.same(f.user(state), before)
			f.sound()
		})
	}
	t.Run("other worktree", func(t *testing.T) {
		f := exported(t, `export GIT_DEFAULT_REF_FORMAT=reftable; repo ws; git -C ws worktree add -q ../other`)
		f.agent("git branch -f other HEAD~")
		f.importWork("checked out in another worktree")
	})
}
