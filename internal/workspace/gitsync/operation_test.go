package gitsync

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

const (
	// diverged leaves main and side with two commits each, of which the first conflict. One file has an awkward name.
	diverged = `repo ws; cd ws; git checkout -qb side
		change() { echo $1 | tee one >'é "x" '; git add .; git commit -qm "$(printf "$1 \351")" 2>/dev/null; }
		change side; commit three; git checkout -q main; change main; commit four
		git format-patch -q -o ../patches main..side; `
	resolve = `export GIT_EDITOR=true; echo both | tee one >'é "x" '; git add one 'é "x" '; `
	// progress is summary with what git says of an unfinished operation.
	progress = summary + `; git status | grep -v 'see more in'; git rev-parse -q --verify MERGE_HEAD || :`
	// saveFiles and restoreFiles do the part of a snapshot.
	saveFiles    = `cp -a . ../files; rm -rf ../files/.git`
	restoreFiles = `rm -rf ./*; cp -a ../files/. .`
)

var unfinished = map[string]struct{ start, command string }{
	"merge":        {`git merge side`, "merge"},
	"rebase":       {`git rebase -Xpatience --signoff side`, "rebase"},
	"interactive":  {`GIT_SEQUENCE_EDITOR="sed -i.bak '/four/s/^pick/fixup/'" git rebase -ir side`, "rebase"},
	"rebase apply": {`git rebase --apply --ignore-whitespace side`, "rebase"},
	"cherry-pick":  {`git cherry-pick -x -Xpatience main..side`, "cherry-pick"},
	"revert":       {`git revert --no-edit side~ main`, "revert"},
	"am":           {`git am -3 ../patches/*`, "am"},
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("runs git hundreds of times")
	}
}

// journalled returns moves as they come back from a journal.
func (f *fixture) journalled(moves []Move) (recorded []Move) {
	f.Helper()
	data, err := json.Marshal(moves)
	must(f.T, err)
	must(f.T, json.Unmarshal(data, &recorded))
	return recorded
}

// cleanUndo undoes moves, none of which may be stale, and restores the saved files.
func (f *fixture) cleanUndo(moves []Move) []Move {
	f.Helper()
	u, err := f.repo.PrepareUndo(f.Context(), f.journalled(moves))
	must(f.T, err)
	defer u.Close()
	f.same(strings.Join(u.Stale(), " "), "")
	f.user(restoreFiles)
	must(f.T, u.Commit())
	return u.Moves()
}

func TestUsersOperationIsFinishedAndUndone(t *testing.T) {
	skipIfShort(t)
	for name, c := range unfinished {
		t.Run(name, func(t *testing.T) {
			f := exported(t, diverged+"! "+c.start+"; "+saveFiles)
			before := f.user(progress)
			f.same(f.agent(progress), before)
			finish := resolve + "git " + c.command + " --continue"
			f.agent(finish)
			moves := f.importWork()
			f.same(f.user(progress), f.agent(progress))
			f.refresh(false)
			trees := f.user("git log --format='%T %an %s' main")

			f.cleanUndo(moves)
			f.same(f.user(progress), before)
			f.user(finish)
			f.same(f.user("git log --format='%T %an %s' main; git status -sb"), trees+"## main\n")
		})
	}
}

func TestCommandsOperationIsHandedBackAndUndone(t *testing.T) {
	skipIfShort(t)
	for name, c := range unfinished {
		t.Run(name, func(t *testing.T) {
			f := exported(t, diverged+saveFiles)
			before := f.user(progress)
			f.agent("! " + c.start)
			moves := f.importWork("`git " + c.command + " --continue`")
			f.same(f.user(progress), f.agent(progress))
			f.refresh(false)
			f.user(`cp -a . ../undone; cp -a . ../continued`)
			f.same(f.user(`git `+c.command+` --abort >&2; `+progress), before)
			f.same(f.user(`cd ../continued; `+resolve+`git `+c.command+` --continue >&2; git status -sb`), "## main\n")

			f.user(`cd ..; mv ws aborted; mv undone ws`)
			f.cleanUndo(moves)
			f.same(f.user(progress), before)
		})
	}
}

func TestConflictsAreResolvedOverSeveralTurns(t *testing.T) {
	f := exported(t, diverged+`! git merge side; `+saveFiles)
	before := f.user(progress)
	f.agent(`echo both >one; git add one`)
	moves := f.importWork("`git merge` is unfinished")
	f.same(f.user("git status -s"), "M  one\nA  three\nAA \"\\303\\251 \\\"x\\\" \"\n")
	f.agent(resolve)
	moves = append(moves, f.importWork("`git merge` is unfinished")...)
	redo := f.cleanUndo(moves)
	f.same(f.user(progress), before)
	f.refresh(true)
	f.same(f.agent(progress), before)

	_, err := f.undo(redo)
	must(t, err)
	f.user("git commit -q --no-edit")
	stale, err := f.stale(moves)
	if err != nil || !slices.Equal(stale, []string{operationRef, "refs/heads/main"}) {
		t.Errorf("stale after the user's commit: %v, %v", stale, err)
	}
}

func TestStatDataHidesNoChange(t *testing.T) {
	for name, setup := range map[string]string{
		"version 4": diverged + `commit "o$(printf %0200d 0)"; git update-index --index-version 4`,
		"sha256":    `export GIT_DEFAULT_HASH=sha256; ` + diverged + `git update-index --skip-worktree four`,
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, setup)
			f.agent(`! git merge side; echo THREE >three`)
			f.importWork("is unfinished")
			f.same(f.user(`git diff-files --name-only three two; git status -s three`),
				"three\nAM three\n")
			f.user(`git ls-files --debug three | grep 'size: 6'`)
			f.sound()
		})
	}
}

func TestConflictsWithoutAnOperationComeOver(t *testing.T) {
	for name, work := range map[string]string{
		"stash":  `echo a >one; git stash -q; echo b >one; git commit -qam b; ! git stash pop`,
		"squash": `! git merge --squash side`,
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, diverged)
			f.agent(work)
			f.importWork()
			const message = `; cat "$(git rev-parse --git-path SQUASH_MSG)" || :`
			f.same(f.user(progress+message), f.agent(progress+message))
		})
	}
}

func TestUndoNoticesAnOperationThatTheUserBegan(t *testing.T) {
	f := exported(t, diverged)
	before := f.user(progress)
	f.agent("commit five")
	moves := f.importWork()
	f.user("! git merge side")
	merging := f.user(summary + "; cat .git/MERGE_HEAD")
	if stale, err := f.stale(moves); err != nil || !slices.Contains(stale, operationRef) {
		t.Errorf("stale: %v, %v", stale, err)
	}
	back, err := f.undo(moves)
	must(t, err)
	f.same(f.user("git checkout -q .; git clean -qf; "+progress), before)
	_, err = f.undo(back)
	must(t, err)
	f.same(f.user(summary+"; cat .git/MERGE_HEAD"), merging)
}

func TestAutostashIsUnderARef(t *testing.T) {
	skipIfShort(t)
	for name, c := range map[string]struct {
		work, user, abort string
		keepOnly          bool
	}{
		"rebase":        {work: `! git rebase side`, abort: "rebase"},
		"rebase apply":  {work: `! git rebase --apply side`, abort: "rebase"},
		"merge":         {work: `! git merge --autostash side`, abort: "merge"},
		"review":        {work: `! git rebase side`, keepOnly: true},
		"user switches": {work: `! git rebase side`, user: `git symbolic-ref HEAD refs/heads/side`},
		"too large":     {work: `! git rebase side; head -c 9000000 /dev/zero >"$GIT_DIR/rebase-merge/message"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, diverged+`git config rebase.autostash true; echo precious >two`)
			f.options.KeepOnly = c.keepOnly
			f.agent(c.work)
			f.user(c.user)
			f.importWork(keepUnder + "/autostash")
			f.same(f.user("git show "+keepUnder+"/autostash:two"), "precious\n")
			if c.abort != "" {
				f.same(f.user("git "+c.abort+" --abort >&2; cat two"), "precious\n")
			}
		})
	}
}

func TestUsersAutostashOutlivesItsOperation(t *testing.T) {
	f := exported(t, diverged+`echo precious >two; ! git rebase --autostash side`)
	f.agent(`git rebase --abort; git checkout -q .`)
	f.importWork()
	f.same(f.user("git show "+keepUnder+"/autostash:two"), "precious\n")
}

func TestOnlyTheUsersOwnProgramsComeBack(t *testing.T) {
	f := exported(t, diverged+`! git rebase -x 'echo mine >>../ran' side; echo -Skey >.git/rebase-merge/gpg_sign_opt`)
	f.agent(`cd "$GIT_DIR/rebase-merge"; test ! -e gpg_sign_opt; echo x >trailer
		printf '%s\n' 'exec echo theirs >>../ran' ' x echo mine >>../ran' noop >>git-rebase-todo`)
	f.importWork(`the step "exec echo theirs >>../ran"`, "the file rebase-merge/trailer")
	f.same(f.user(`cat .git/rebase-merge/gpg_sign_opt; rm .git/rebase-merge/gpg_sign_opt
		`+resolve+`git rebase --continue >&2; cat ../ran`), "-Skey\nmine\nmine\n")
}

func TestHandBackChecksEachFile(t *testing.T) {
	id := strings.Repeat("1", 40)
	for _, c := range []struct{ name, good, bad string }{
		{"rebase-merge/strategy", "ort\n", "custom\n"},
		{"rebase-merge/strategy_opts", ` --ours --subtree=a/b` + "\n", " --ours --custom\n"},
		{"rebase-merge/strategy_opts", `"theirs" "find-renames=50%"` + "\n", `"subtree=../a"`},
		{"rebase-merge/head-name", "refs/heads/a/b\n", "refs/heads/../../a\n"},
		{"rebase-apply/head-name", "detached HEAD\n", "refs/remotes/origin/main\n"},
		{"rebase-merge/refs-to-delete", "refs/rewritten/onto\n", "refs/heads/main\n"},
		{"rebase-merge/update-refs", "refs/heads/a\n" + id + "\n" + id + "\n", "refs/tags/a\n" + id + "\n" + id + "\n"},
		{"rebase-merge/author-script", `GIT_AUTHOR_NAME='O'\''Neil'` + "\n", "GIT_AUTHOR_NAME='a'; true\n"},
		{"rebase-merge/onto", id + "\n", "--help\n"},
		{todoFile, "label a/b\nreset [new root]\nmerge -C 1234 a # b\nfixup -c 1234 x\nbreak\n", "label ../a\n"},
		{todoFile, "update-ref refs/heads/a\n", "update-ref refs/replace/a\n"},
		{todoFile, "pick 1234 exec\n", "Pick 1234 x\n"},
		{"rebase-apply/apply-opt", " '-p2' '--directory=a/b' '--exclude=*.c'\n", " '--unsafe-paths'\n"},
		{"rebase-apply/apply-opt", "\n", " '--directory=../a'\n"},
		{"rebase-apply/apply-opt", " '--whitespace=fix'\n", " '--build-fake-ancestor=/a'\n"},
		{sequencerOptions, "[options]\n\tmainline = 1\n\tstrategy = ort\n", "[options]\n\tstrategy = custom\n"},
		{sequencerOptions, "[options]\n", "[include]\n\tpath = /a\n"},
		{"MERGE_HEAD", id + "\n" + id + "\n", "main\n"},
	} {
		if safe, _, err := handBack(nil, operation{c.name: c.good}); err != nil || safe[c.name] != c.good {
			t.Errorf("%s with %q became %q, %v", c.name, c.good, safe, err)
		}
		bad := operation{c.name: c.bad}
		if _, _, err := handBack(nil, bad); err == nil || !strings.Contains(err.Error(), c.name) {
			t.Errorf("%s with %q: %v", c.name, c.bad, err)
		}
		if safe, _, err := handBack(bad, bad); err != nil || safe[c.name] != c.bad {
			t.Errorf("the user's own %s with %q became %q, %v", c.name, c.bad, safe, err)
		}
	}
}

func TestOperationThatCannotBeHandedBackMovesNothing(t *testing.T) {
	skipIfShort(t)
	const secret = `mkdir keys; echo a >keys/a; git add -f keys; `
	for name, c := range map[string]struct{ work, note string }{
		"strategy": {`! git rebase side; echo custom >"$GIT_DIR/rebase-merge/strategy"`, `strategy holds "custom\n"`},
		"missing":  {`commit five; git rev-parse HEAD | tr 0-9 1-90 >"$GIT_DIR/MERGE_HEAD"`, "missing"},
		"masked conflict": {
			`printf '100644 %s 2\tkeys/a\n' $(git rev-parse HEAD:one) | git update-index --index-info`, "masked file",
		},
		"masked step": {
			`git checkout -q --detach; ` + secret + `git commit -qm keys; keys=$(git rev-parse HEAD)
			git checkout -q main; ! git cherry-pick side~ $keys`, "masked file",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, diverged)
			f.options.Masked = []string{"keys"}
			const state = summary + "; ls .git"
			before := f.user(state)
			f.agent(c.work)
			if moves := f.importWork(c.note); moves != nil {
				t.Errorf("moved %v", moves)
			}
			f.same(f.user(state), before)
		})
	}
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	f := exported(t, "repo ws")
	for _, m := range []Move{
		{Ref: operationRef, Old: "config \"\"\n"},
		{Ref: operationRef, Old: "rebase-merge/../config \"\"\n"},
		{Ref: operationRef, Old: "CHERRY_PICK_HEAD \"main\"\n"},
		{Ref: conflictsRef, Old: "100644 " + emptyTrees[0] + " 1\t.git/config\n"},
		{Ref: conflictsRef, Old: "100644 " + emptyTrees[0] + " 0\ta\n"},
	} {
		if _, err := f.undo([]Move{m}); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%q: %v", m, err)
		}
	}
}
