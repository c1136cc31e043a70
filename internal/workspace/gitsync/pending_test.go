package gitsync

import (
	"path/filepath"
	"testing"
)

const (
	// hide makes the commit $hidden, which adds a file and to which no ref leads.
	hide = `hide() {
			git checkout -q --detach; mkdir -p "$(dirname $1)"; echo '# hidden' >$1; git add -f $1
			git commit -qm hidden; hidden=$(git rev-parse HEAD); git checkout -q main
		}
		state=$GIT_DIR/rebase-merge; step() { printf '%s\n' "$@" >>"$state/git-rebase-todo"; }` + "\n"
	stop       = `; ! git rebase side; `
	hooksPath  = `git config core.hooksPath .githooks; `
	hiddenHook = `hide .githooks/post-commit`
)

// staysAside checks that a command's work leaves the user's checkout as it is.
func (f *fixture) staysAside(work, note string) {
	f.Helper()
	const checkout = `git symbolic-ref HEAD; git rev-parse HEAD; git ls-files -s; ls .git`
	before := f.user(checkout)
	f.agent(hide + work)
	f.importWork(note)
	f.same(f.user(checkout), before)
}

func TestHiddenHookIsNotHandedBack(t *testing.T) {
	skipIfShort(t)
	const mail = `; git format-patch -1 --stdout $hidden >../mail; ! git am ../patches/0001* ../mail`
	for name, work := range map[string]string{
		"pick":        stop + `step "pick $hidden"`,
		"orig-head":   stop + `echo $hidden >$state/orig-head`,
		"autostash":   stop + `echo $hidden >$state/autostash`,
		"label":       stop + `git update-ref refs/rewritten/a $hidden; step 'reset a'`,
		"octopus":     stop + `step "merge $(git rev-parse main side | xargs) $hidden # three"`,
		"revert":      stop + `step "revert $(git commit-tree -p $hidden -m gone main^{tree})"`,
		"cherry-pick": `; ! git cherry-pick side~ $hidden`,
		"am":          mail,
		"rebase apply": `; ! git rebase --apply side
			git format-patch -1 --stdout $hidden >$GIT_DIR/rebase-apply/0002`,
	} {
		t.Run(name, func(t *testing.T) {
			exported(t, diverged+hooksPath).staysAside(hiddenHook+work, `would change ".githooks/post-commit"`)
		})
	}
}

func TestWhatGitRunsIsFoundInTheSettings(t *testing.T) {
	skipIfShort(t)
	for file, setup := range map[string]string{
		"shared.cfg": `git config include.path ../shared.cfg`,
		"inner.cfg": `git config includeIf.onbranch:x.path ../outer.cfg
			git config -f outer.cfg include.path inner.cfg`,
		"tools/check":        `mkdir -p .git/hooks; ln -s ../../tools/check .git/hooks/post-commit`,
		"tools":              `git config core.hooksPath tools/hooks`,
		".husky/post-commit": `git config core.hooksPath .husky/_`,
		"bin/merge":          `git config merge.own.driver 'sh "./bin/merge" %A'`,
		"a/.gitattributes":   `git config merge.own.driver true`,
	} {
		t.Run(file, func(t *testing.T) {
			exported(t, diverged+setup).staysAside("hide "+file+stop+`step "pick $hidden"`, `would change "`+file)
		})
	}
}

func TestPendingExecutedFileIsNamed(t *testing.T) {
	f := exported(t, diverged)
	f.agent(hide + `hide .envrc` + stop + `step "pick $hidden"`)
	f.importWork(`tools on the host run: ".envrc"`, "`git rebase --continue`")
}

func TestUsersOwnHookCommitsAreRebased(t *testing.T) {
	skipIfShort(t)
	for _, options := range []string{"--merge", "--apply", "--rebase-merges"} {
		t.Run(options, func(t *testing.T) {
			f := exported(t, diverged+hooksPath+`git checkout -qb topic main~2; mkdir .githooks; commit .githooks/a
				git checkout -qb inner; commit five; git checkout -q topic; git merge -q --no-ff --no-edit inner
				git cherry-pick main~; echo later >.githooks/a; git commit -qam later`)
			f.agent(`! git rebase ` + options + ` side`)
			f.importWork("`git rebase --continue`")
			f.same(f.user(resolve+`git rebase --continue >&2; cat .githooks/a; git status -sb`), "later\n## topic\n")
		})
	}
}

func TestStepsBringInNoMaskedFile(t *testing.T) {
	skipIfShort(t)
	const unknown, masked = "neither a commit's id nor", `masked file ".env"`
	for name, c := range map[string]struct{ work, note string }{
		"tag":         {`git tag v9 $hidden; step 'reset v9'`, unknown},
		"later label": {`git tag v9 $hidden; step 'reset v9' 'label v9'`, unknown},
		"parent":      {`git tag v9 $hidden; step 'label a' 'merge a v9'`, unknown},
		"hex tag":     {`git tag abcdef $hidden; step 'reset abcdef'`, "is no commit"},
		"tree":        {`git rev-parse $hidden^{tree} >$state/orig-head`, "is no commit"},
		"long id":     {`echo $hidden$hidden >$state/orig-head`, "orig-head holds"},
		"tag object":  {`git tag -am v9 v9 $hidden; step "pick $(git rev-parse v9)"`, masked},
		"octopus":     {`step 'label a' "merge -C $(git rev-parse main) a $hidden"`, masked},
		"revert":      {`step "revert $(git commit-tree -p $hidden -m gone main^{tree})"`, masked},
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, diverged)
			f.options.Masked = []string{".env"}
			f.staysAside(`hide .env`+stop+c.work, c.note)
		})
	}
}

func TestTagOfAnEarlierTurnHidesNoMaskedFile(t *testing.T) {
	f := exported(t, diverged)
	f.options.Masked = []string{".env"}
	f.agent(hide + `hide .env; git tag v9 $hidden`)
	f.importWork()
	f.staysAside(`:`+stop+`step "pick $(git rev-parse v9)"`, "masked file")
}

func TestBranchesThatARebaseUpdates(t *testing.T) {
	const (
		precious = `git branch precious $(git commit-tree -m precious main^{tree}); `
		deletion = `:` + stop + `tip=$(git rev-parse precious)
			printf '%s\n' refs/heads/precious $tip $(echo $tip | tr 1-9a-f 0) >$state/update-refs`
		kept = keepUnder + "/before-rebase/heads/precious"
	)
	t.Run("kept", func(t *testing.T) {
		f := exported(t, diverged+precious)
		tip := f.user("git rev-parse precious")
		f.agent(hide + deletion)
		f.importWork("moves or deletes branch precious; it is kept as " + kept)
		f.same(f.user(resolve+"git rebase --continue >&2; git rev-parse "+kept), tip)
	})
	t.Run("in another worktree", func(t *testing.T) {
		f := exported(t, diverged+precious+`git worktree add -q ../other precious`)
		f.staysAside(deletion, "branch precious, which another worktree uses")
	})
}

func TestPruneSavesAnAutostash(t *testing.T) {
	f := exported(t, diverged+`echo precious >two`)
	f.agent(`! git rebase --autostash side`)
	f.importWork(keepUnder + "/autostash")
	pruned, err := f.repo.Prune(f.Context(), PruneOptions{Runs: []string{"run"}, Bundle: filepath.Join(f.top, "saved")})
	if err != nil || !pruned.Bundled || len(pruned.Refs) != 1 {
		t.Fatalf("Prune() = %v, %v", pruned, err)
	}
	f.same(f.user(`id=$(cat .git/rebase-merge/autostash); rm .git/rebase-merge/autostash; git rebase --abort
		git reflog expire --expire=now --all; git gc -q --prune=now; if git cat-file -e $id; then exit 1; fi
		git fetch -q ../saved 'refs/nestbox/*:refs/recovered/*'
		git stash apply -q refs/recovered/run/autostash; cat two`), "precious\n")
}
