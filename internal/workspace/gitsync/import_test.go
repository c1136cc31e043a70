package gitsync

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestWorkIsImportedAndUndone(t *testing.T) {
	if testing.Short() {
		t.Skip("runs git hundreds of times")
	}
	const stashes = `repo ws; cd ws; echo a >one; git stash -q; echo b >two; git stash push -qm 'the  second'`
	for name, c := range map[string]struct{ setup, work, note string }{
		"add": {
			work: `mkdir d; echo x >'d/a b'; ln -s one link; chmod +x two; git add .; git rm -q --cached one`,
		},
		"commit":            {work: `commit three; echo more >one; git add one`},
		"amend":             {work: `git commit -q --amend -m other`},
		"new branch":        {work: `git checkout -qb a/b; commit three`},
		"rename":            {work: `git branch -m main/sub`},
		"rebase":            {work: `git checkout -qb side HEAD~; commit three; git rebase -q main`},
		"detach":            {work: `git checkout -q --detach; commit three`},
		"attach":            {setup: `repo ws; git -C ws checkout -q HEAD~`, work: `git checkout -q main`},
		"tags":              {work: `git tag light; git tag -am text v1 HEAD~`},
		"file to directory": {work: `git rm -q one; mkdir one; echo x >one/x; git add one`},
		"stash":             {work: `echo a >one; git stash -q; echo b >new; git stash -qu`},
		"stash on stash":    {setup: stashes, work: `echo c >one; git stash -q`},
		"pop":               {setup: stashes, work: `git stash pop -q`, note: "an entry of the stash was deleted"},
		"drop the oldest":   {setup: stashes, work: `git stash drop -q 'stash@{1}'`, note: "deleted/stash"},
		"unborn":            {setup: `git init -qb main ws`, work: `commit one`},
		"orphan":            {work: `git checkout -q --orphan fresh`},
		"shallow":           {setup: `repo main; git clone -q --depth 1 "file://$PWD/main" ws`, work: `commit three`},
		"split index":       {setup: `repo ws; git -C ws update-index --split-index`, work: `commit three`},
		"sha256":            {setup: `export GIT_DEFAULT_HASH=sha256; repo ws`, work: `commit three`},
		"delete a branch": {
			setup: `repo ws; cd ws; git checkout -qb side; commit three; git checkout -q main; git gc -q`,
			work:  `git branch -qD side`,
			note:  "deleted/heads/side",
		},
		"worktree": {
			setup: `repo main; git -C main worktree add -q ../ws`,
			work:  `commit three; git checkout -qb next`,
		},
		"submodule": {
			setup: `repo lib; repo main; git -C main -c protocol.file.allow=always submodule -q add ../lib
				ln -s main/lib ws`,
			work: `commit three`,
		},
		"sparse": {
			setup: `repo ws; cd ws; mkdir in out; commit in/a; git branch old; commit out/b
				git sparse-checkout set --sparse-index in`,
			work: `git checkout -q old; git merge -q main; commit in/c`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.setup == "" {
				c.setup = "repo ws"
			}
			f := exported(t, c.setup)
			before := f.user(summary)
			f.same(f.agent(summary), before)
			f.agent(c.work)
			if !f.dir.Changed() {
				t.Error("the change was not noticed")
			}
			var journal []byte
			f.beforeMoves(func(moves []Move) (err error) {
				f.same(f.user(summary), before)
				journal, err = json.Marshal(moves)
				return err
			})
			moves := f.importWork(slices.DeleteFunc([]string{c.note}, func(s string) bool { return s == "" })...)
			after := f.agent(summary)
			f.same(f.user(summary), after)
			f.same(f.user("git status -s"), f.agent("git status -s"))
			if f.dir.Changed() {
				t.Error("the directory counts as changed after Import")
			}
			f.refresh(false)

			var recorded []Move
			must(t, json.Unmarshal(journal, &recorded))
			stale, err := f.stale(recorded)
			if !slices.Equal(recorded, moves) || stale != nil || err != nil {
				t.Errorf("recorded %v of %v; stale: %v, %v", recorded, moves, stale, err)
			}
			back, err := f.undo(recorded)
			must(t, err)
			f.same(f.user(summary), before)
			if again, err := f.undo(recorded); again != nil || err != nil {
				t.Errorf("a second undo: %v, %v", again, err)
			}
			_, err = f.undo(back)
			must(t, err)
			f.same(f.user(summary), after)
			f.sound()
		})
	}
}

func TestWhatIsKeptAndNotImported(t *testing.T) {
	if testing.Short() {
		t.Skip("runs git hundreds of times")
	}
	const conflict = `git checkout -qb side HEAD~; echo other >two; git add two; git commit -qm three; `
	for name, c := range map[string]struct{ work, user, note, kept string }{
		"user commits":  {`commit three`, `commit mine`, "you changed branch main", "heads/main"},
		"user stages":   {`commit three`, `echo x >mine; git add mine`, "you changed the index", "heads/main"},
		"user switches": {`commit three`, `git checkout -qb mine`, "you changed HEAD", "heads/main"},
		"user bisects":  {`commit three`, `git bisect start`, "bisection is under way", "heads/main"},
		"name collides": {`git checkout -qb side; commit three`, `git branch side/mine`, "collides", "heads/side"},
		"moved tag":     {`git tag -f v1 $(git commit-tree -m three HEAD^{tree})`, `:`, "only new tags", "tags/v1"},
		"unfinished":    {`commit three; git bisect start`, `:`, "a bisection is unfinished", "heads/main"},
		"user merges":   {`commit three`, conflict + `git merge main || :`, "you changed", "heads/main"},
		"git init":      {`rm -rf "$GIT_DIR"/*; git init -qb main; commit three`, `:`, "destroyed", "heads/main"},
		"user stashes": {
			`echo a >one; git stash push -qm three`, `echo b >one; git stash -q`, "you changed the stash", "stash",
		},
		"same name": {
			`git checkout -qb side; commit three`, `git branch side`, "you changed branch side", "heads/side",
		},
		"other worktree": {
			`git checkout -q old; commit three`, `git worktree add -q ../other old`, "another worktree", "heads/old",
		},
		"masked": {
			`mkdir keys; echo >keys/a; git add -f keys; commit three`, `:`, `masked file "keys/a"`, "heads/main",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, `repo ws; cd ws; git branch old; git tag v1`)
			f.options.Masked = []string{"keys"}
			f.agent(c.work)
			f.user(c.user)
			before := f.user(summary)
			if moves := f.importWork(c.note, keepUnder+"/"+c.kept); moves != nil {
				t.Errorf("moved %v", moves)
			}
			f.same(f.user(summary), before)
			subject := f.user("git log -1 --format=%s " + keepUnder + "/" + c.kept)
			if !strings.HasSuffix(subject, "three\n") {
				t.Errorf("kept the commit %q", subject)
			}
		})
	}
}

func TestTurns(t *testing.T) {
	f := exported(t, "repo ws")
	before := f.user(summary)
	f.agent("commit three")
	moves := f.importWork()
	f.user("touch one; git update-index --refresh")
	f.refresh(false)
	f.agent("commit four")
	moves = append(moves, f.importWork()...)

	f.user("commit mine")
	old, err := os.Stat(f.dir.path)
	must(t, err)
	f.refresh(true)
	if now, err := os.Stat(f.dir.path); err != nil || !os.SameFile(old, now) {
		t.Errorf("the directory was replaced: %v", err)
	}
	stale, err := f.stale(moves)
	if err != nil || !slices.Equal(stale, []string{"index", "refs/heads/main"}) {
		t.Errorf("stale: %v, %v", stale, err)
	}
	f.agent("commit five")
	f.importWork()
	f.same(f.user("git log --format=%s; git status -s"), "five\nmine\nfour\nthree\ntwo\none\n")

	_, err = f.undo(moves)
	must(t, err)
	f.same(f.user(summary), before)
	f.same(f.user("git log -1 --format=%s refs/nestbox/undone/heads/main"), "five\n")
}

func TestUndoOverConflicts(t *testing.T) {
	f := exported(t, "repo ws")
	before := f.user(summary)
	f.agent("commit three")
	moves := f.importWork()
	f.user("echo a >one; git stash -q; echo b >one; git commit -qam b; git stash pop || :; git stash clear")
	_, err := f.undo(moves)
	must(t, err)
	f.same(f.user(summary), before)
}

func TestDestroyedDirectoryIsRefilled(t *testing.T) {
	for name, work := range map[string]string{
		"all":       `rm -rf "$GIT_DIR"/*`,
		"init":      `rm -rf "$GIT_DIR"/*; git init -q`,
		"only refs": `rm -rf "$GIT_DIR"/*refs; git init -q`,
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, "repo ws; git -C ws branch side")
			before := f.user(summary)
			f.agent(work)
			f.importWork("destroyed")
			f.same(f.user(summary), before)
			f.refresh(true)
			f.same(f.agent(summary), before)
		})
	}
}

func TestOnlyDataIsImported(t *testing.T) {
	f := exported(t, `repo ws; cd ws; echo '* filter=spy' >.git/info/attributes; touch -d tomorrow one; git add one
		git config filter.spy.clean "touch $TOP/ran; cat"; git config core.fsmonitor "touch $TOP/ran; false"
		for hook in reference-transaction post-index-change; do
			printf '#!/bin/sh\ntouch %s/ran\n' "$TOP" >.git/hooks/$hook; chmod +x .git/hooks/$hook
		done`)
	const others = `cat .git/config; ls .git/hooks; ls "$TOP"; git for-each-ref refs/remotes refs/notes refs/replace`
	before := f.user(others)
	f.agent(`git config --remove-section filter.spy; rm "$GIT_DIR"/hooks/*
		commit three; git config alias.x '!true'; touch "$GIT_DIR/hooks/pre-commit"
		git update-ref refs/remotes/origin/main HEAD; git notes add -m note; git replace HEAD~ HEAD~2`)
	_, _, err := f.dir.Import(t.Context(), strings.NewReader(f.pack()), f.options)
	must(t, err)
	f.same(f.user(others), before)
	f.same(f.user("git log --format=%s"), "three\ntwo\none\n")
}

func TestFailedJournalMovesNothing(t *testing.T) {
	f := exported(t, "repo ws")
	before := f.user(summary)
	f.agent("commit three")
	full := errors.New("the disk is full")
	f.beforeMoves(func([]Move) error { return full })
	if _, _, err := f.dir.Import(t.Context(), strings.NewReader(f.pack()), f.options); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	f.same(f.user(summary), before)
	f.same(f.user("git log -1 --format=%s "+keepUnder+"/heads/main"), "three\n")
}

func TestFailedMoveIsRolledBack(t *testing.T) {
	f := exported(t, "repo ws; git -C ws branch old")
	before := f.user(summary)
	f.agent("git branch -qD old; commit three")
	f.user("touch .git/refs/heads/main.lock")
	_, _, err := f.dir.Import(t.Context(), strings.NewReader(f.pack()), f.options)
	if err == nil || !strings.Contains(err.Error(), "main.lock is in the way") {
		t.Errorf("a locked branch gives the error %v", err)
	}
	f.same(f.user(summary), before)
}

func TestBadStreams(t *testing.T) {
	f := exported(t, "repo ws")
	const everything = summary + "; git for-each-ref; find .git/objects -name '*pack*'"
	before := f.user(everything)
	_, emptyPack, _ := strings.Cut(f.pack(), "pack\n")
	f.agent("head -c 100000 /dev/zero >zeros; git add zeros; commit three")
	good := f.pack()
	list, pack, _ := strings.Cut(good, "pack\n")
	ids := strings.Fields(f.agent("git rev-parse HEAD HEAD^{tree}"))
	f.agent(`tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:one) | git mktree)
		git update-ref HEAD $(git commit-tree -m bad $tree)`)
	for _, c := range []struct {
		stream, want string
		limit        int64
	}{
		{stream: "", want: "cut short"},
		{stream: "hello\n", want: "does not come from the pack script"},
		{stream: list, want: "cut short"},
		{stream: list + strings.Repeat("x", 1<<17), want: "overlong"},
		{stream: list + "head ref: refs/../config\npack\n" + pack, want: "bad line"},
		{stream: good[:len(good)-30], want: "pack is not usable"},
		{stream: good + "more", want: "does not end"},
		{stream: good[:len(good)-4] + "xxxx", want: "index-pack"},
		{stream: list + "pack\n" + emptyPack, want: "missing"},
		{stream: list + "ref " + ids[1] + " refs/heads/tree \npack\n" + pack, want: "not a commit"},
		{stream: f.pack(), want: "hasDotgit"},
		{stream: good, limit: 200, want: "more than 200 bytes"},
		{stream: good, limit: 50000, want: "more than 50000 bytes"},
	} {
		f.options.MaxBytes = c.limit
		_, _, err := f.dir.Import(t.Context(), strings.NewReader(c.stream), f.options)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		f.same(f.user(everything), before)
	}
	f.sound()
}
