package gitsync

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// dieAt makes git fail from its nth change of a ref on, so that, as after a kill, nothing is taken back. Zero mends it.
func (f *fixture) dieAt(git string, n int) {
	f.repo.program = git
	if n == 0 {
		return
	}
	f.repo.program = filepath.Join(f.top, "dying-git")
	// The shell writes the script, since a file that this process has open for writing cannot be run.
	f.user(fmt.Sprintf(`echo 0 >"$TOP/count"; cat >"$TOP/dying-git" <<'END'; chmod +x "$TOP/dying-git"
#!/bin/sh
case "$*" in *" update-ref "* | *" symbolic-ref -m "* | *" reflog delete "*)
	read -r count <'%[1]s/count'; echo $((count + 1)) >'%[1]s/count'
	[ $((count + 1)) -lt %[2]d ] || exit 1
esac
exec '%[3]s' "$@"
END`, f.top, n, git))
}

func TestHeadNamesACommitWhereverNestboxDies(t *testing.T) {
	skipIfShort(t)
	for name, c := range map[string]struct{ setup, work string }{
		"new branch": {work: `git checkout -qb next; commit five; git branch -qD main`},
		"makes way":  {work: `git branch -m main/sub; commit five`},
		"stash": {
			setup: `echo a >one; git stash -q; echo b >one; git stash -q`,
			work:  `git stash drop -q 'stash@{1}'; echo c >one; git stash -q`,
		},
		"rebase": {setup: `! git rebase side`, work: resolve + `git rebase --continue`},
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, diverged+c.setup)
			const state = summary + "; ls .git/rebase-merge | grep -vx patch || :"
			git, before := f.repo.program, f.user(state)
			f.agent(c.work)
			stream, after := f.pack(), f.agent(summary)
			var moves []Move
			f.beforeMoves(func(m []Move) error { moves = m; return nil })
			// undo dies at a step, or not at all for zero, and reports whether it got to the end.
			undo := func(step int) bool {
				f.user("git rev-parse --verify HEAD^{commit}")
				f.dieAt(git, step)
				u, err := f.repo.PrepareUndo(t.Context(), moves)
				must(t, err)
				defer u.Close()
				f.same(strings.Join(u.Stale(), " "), "")
				return u.Commit() == nil
			}
			for step, done := 1, false; !done; step++ {
				f.dieAt(git, step)
				_, _, err := f.dir.Import(t.Context(), strings.NewReader(stream), f.options)
				done = err == nil
				if !done {
					undo(0)
					f.same(f.user(state), before)
				}
			}
			f.same(f.user(summary), after)
			// Each attempt gets one step further than the last, and the next one dies again.
			attempts := 1
			for ; !undo(2 + attempts/8); attempts++ {
				if attempts > 20 {
					t.Fatal("the undo makes no progress")
				}
			}
			if attempts == 1 {
				t.Error("no step failed")
			}
			f.same(f.user(state), before)
			f.sound()
		})
	}
}

func TestImportThatWasCutOffIsFinished(t *testing.T) {
	f := exported(t, "repo ws; cd ws; "+saveFiles)
	git, before := f.repo.program, f.user(summary)
	f.agent("git branch -m main/sub; commit three")
	var moves []Move
	f.beforeMoves(func(more []Move) error { moves = append(moves, more...); return nil })
	f.dieAt(git, 3)
	if _, _, err := f.dir.Import(t.Context(), strings.NewReader(f.pack()), f.options); err == nil {
		t.Fatal("no step failed")
	}
	f.same(f.user("git branch --show-current"), "")
	f.dieAt(git, 0)
	f.importWork()
	f.same(f.user(summary), f.agent(summary))
	f.cleanUndo(moves)
	f.same(f.user(summary), before)
}

func TestUndoOfABranchThatIsCheckedOut(t *testing.T) {
	skipIfShort(t)
	const aside = `git checkout -qb side; commit three; git checkout -q main`
	for name, c := range map[string]struct{ work, user, stale, check, want string }{
		"here":       {aside, `git checkout -q side`, "side", `git branch --list side`, ""},
		"alone":      {aside, `git checkout -q side; git branch -qD main`, "side", `git branch --list side`, ""},
		"linked":     {aside, `git worktree add -q ../other side`, "side", `git -C ../other status -s`, ""},
		"old branch": {`git checkout -qb side`, `git branch -qD main`, "main", `git log -1 --format=%s`, "two\n"},
		"old branch linked": {
			`git checkout -qb side`, `git worktree add -q ../other main`, "main", `git branch --show-current`, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, "repo ws")
			f.agent(c.work)
			moves := f.importWork()
			f.user(c.user)
			before := f.user(summary)
			if stale, err := f.stale(moves); err != nil || !slices.Equal(stale, []string{branches + c.stale}) {
				t.Errorf("stale: %v, %v", stale, err)
			}
			back, err := f.undo(moves)
			must(t, err)
			f.same(f.user("git rev-parse --verify HEAD^{commit} >&2; "+c.check), c.want)
			_, err = f.undo(back)
			must(t, err)
			f.same(f.user(summary), before)
		})
	}
}

func TestUndoGoesBackToAnUnbornBranch(t *testing.T) {
	for name, c := range map[string]struct {
		setup, work string
		// older stands for a journal that does not record an unborn branch.
		older bool
	}{
		"staged":        {setup: `git init -q ws; cd ws; touch a; git add a`, work: `git switch -qc b; commit c`},
		"orphan":        {setup: `repo ws; git -C ws checkout -q --orphan fresh`, work: `commit three`},
		"older journal": {setup: `git init -qb main ws`, work: `commit one`, older: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, c.setup+"; cd \"$TOP/ws\"; "+saveFiles)
			before := f.user(summary)
			f.agent(c.work)
			f.cleanUndo(slices.DeleteFunc(f.importWork(), func(m Move) bool { return c.older && m.Ref == unbornRef }))
			f.same(f.user(summary), before)
		})
	}
}

func TestHeadsBranchIsNotDeletedUnderIt(t *testing.T) {
	f := exported(t, "repo ws")
	before := f.user(summary)
	f.agent("git update-ref -d refs/heads/main")
	f.importWork("names a branch that was deleted")
	f.same(f.user(summary), before)
}

func TestLocksStopAnUndoBeforeItBegins(t *testing.T) {
	f := exported(t, "repo ws")
	f.agent("git checkout -qb side; commit three")
	moves := f.importWork()
	locks := []string{"index.lock", "HEAD.lock", "refs/heads/side.lock", "packed-refs.lock"}
	if f.repo.config.reftable {
		locks = []string{"index.lock", reftableList + ".lock"}
	}
	for _, name := range locks {
		lock := filepath.Join(f.repo.gitDir, name)
		must(t, os.WriteFile(lock, nil, 0o644))
		_, err := f.repo.PrepareUndo(t.Context(), moves)
		if err == nil || !strings.Contains(err.Error(), lock) || !strings.Contains(err.Error(), "remove the file") {
			t.Errorf("%s: %v", name, err)
		}
		must(t, os.Remove(lock))
	}
	f.sound()
}
