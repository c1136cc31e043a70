package gitsync

import (
	"strings"
	"testing"
)

// branch commits the work tree, and brings that commit over.
func (f *fixture) branch(b Branch, start string, spared ...string) (string, error) {
	f.Helper()
	f.agent(CommitScript(Commit{Start: start, Parent: f.dir.Head(), Message: "It's $(done)"}, spared))
	tip, _, err := f.dir.ImportBranch(f.Context(), strings.NewReader(f.pack()), b, start, f.options)
	f.sound()
	return tip, err
}

func (f *fixture) head() string {
	f.Helper()
	head, err := f.repo.Head()
	must(f.T, err)
	return head
}

func TestCheckoutLeavesOnlyTheCommitAndIgnoredFiles(t *testing.T) {
	f := exported(t, `repo ws; cd ws; commit three; commit kept; commit hidden; echo out >.gitignore; git add .
		git commit -qm ignore; touch -t 200101010000 three
		echo edit | tee one kept hidden out new staged >/dev/null; git add staged; rm two
		git update-index --skip-worktree hidden; mkdir own; echo data | tee own/.gitignore own/data >/dev/null`)
	before := f.user(summary)
	f.agent(CheckoutScript(f.head(), []string{"kept"}))
	f.same(f.agent(`git status --porcelain; grep -r --exclude-dir=.git . | sort; find three -mtime +999`),
		".gitignore:out\nhidden:hidden\nkept:edit\none:one\nout:edit\nthree:three\ntwo:two\nthree\n")
	f.same(f.user(summary), before)
}

func TestABranchHasTheAgentsCommitsAndOneForTheRest(t *testing.T) {
	f := exported(t, `repo ws; cd ws; commit masked; echo out >.gitignore; git add .; git commit -qm ignore`)
	start, before := f.head(), f.user(summary)
	f.agent(`commit own; git tag other; echo 1 >out; echo 1 >new; rm two; : >masked; git commit -qm emptied masked`)
	tip, err := f.branch(Branch{Name: "a/b"}, start, "masked")
	must(t, err)
	f.same(f.user(`git log --format=%s main..a/b; git diff --name-status main a/b; git branch -qD a/b`),
		"It's $(done)\nemptied\nown\nA\tnew\nA\town\nD\ttwo\n")
	f.same(f.user(summary), before)

	// Where the user has put a commit of their own, it stays.
	f.user(`git branch a/b main~`)
	f.agent(`echo 2 >new`)
	_, err = f.branch(Branch{Name: "a/b", Tip: tip}, start)
	if err == nil || !strings.Contains(err.Error(), "kept as") {
		t.Errorf("got the error %v", err)
	}
	f.same(f.user(`git log -1 --format=%s a/b`), "masked\n")
}

func TestABranchLacksPythonsCacheUnlessARuleWantsIt(t *testing.T) {
	f := exported(t, `repo ws`)
	f.agent(`mkdir -p __pycache__ kept/__pycache__; touch __pycache__/a.pyc kept/__pycache__/b.pyc
		echo '!__pycache__' >kept/.gitignore`)
	_, err := f.branch(Branch{Name: "a"}, f.head())
	must(t, err)
	f.same(f.user(`git diff --name-only main a`), "kept/.gitignore\nkept/__pycache__/b.pyc\n")
}

func TestNoChangeMakesNoBranch(t *testing.T) {
	f := exported(t, `repo ws`)
	tip, err := f.branch(Branch{Name: "a"}, f.head())
	must(t, err)
	f.same(tip+f.user(`git branch --list a`), "")
}

func TestBranchesThatCannotBeMade(t *testing.T) {
	f := exported(t, `repo ws; cd ws; git branch old; git branch dir/old; git pack-refs --all`)
	possible := []Branch{{Name: "dir/new"}, {Name: "é"}, {"old", f.head()}, {"gone", f.head()}}
	must(t, f.repo.CheckBranches(t.Context(), possible))
	for want, all := range map[string][][]Branch{
		"no valid name": {
			{{Name: "a b"}}, {{Name: "-a"}}, {{Name: "HEAD"}}, {{Name: "@"}}, {{Name: "a/"}}, {{Name: "a..b"}},
			{{Name: "refs/heads/a"}}, {{Name: "a.lock"}}, {{Name: strings.Repeat("a", 251)}}, {{Name: ""}},
		},
		"already exists":       {{{Name: "old"}}, {{Name: "main"}}},
		"an existing branch":   {{{Name: "old/new"}}, {{Name: "dir"}}, {{Name: "OLD"}}},
		"that of another task": {{{Name: "a"}, {Name: "a"}}, {{Name: "a"}, {Name: "a/b"}}},
		"has moved since":      {{{"old", strings.Repeat("1", 40)}}},
		"is checked out":       {{{"main", f.head()}}},
	} {
		for _, wanted := range all {
			if err := f.repo.CheckBranches(t.Context(), wanted); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%v gives %v, want %q", wanted, err, want)
			}
		}
	}
}

func TestABranchKeepsWhatASparseCheckoutAndASubmoduleLeaveOut(t *testing.T) {
	f := exported(t, `repo lib; repo ws; cd ws; mkdir in out; commit in/a; commit out/b
		git -c protocol.file.allow=always submodule -q add "$TOP/lib" in/lib; git commit -qm lib
		git sparse-checkout set in; (cd in/lib; commit three)`)
	f.agent(CheckoutScript(f.head(), []string{"in/lib"}))
	f.agent(`echo new >in/a`)
	_, err := f.branch(Branch{Name: "a"}, f.head(), "in/lib")
	must(t, err)
	f.same(f.user(`git diff --name-status main a`), "M\tin/a\n")
}
