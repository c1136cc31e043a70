package gitsync

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOpenRefuses(t *testing.T) {
	for want, setup := range map[string]string{
		"in the format":   `git config extensions.refStorage future`,
		"does not know":   `git config extensions.future true`,
		"extensions.next": `printf '[Extensions] Next\r\n' >>.git/config`,
		"cannot parse":    `echo '[oops' >>.git/config`,
		"config.worktree": `git config extensions.worktreeConfig true; echo '[oops' >.git/config.worktree`,
		"bisection":       `git bisect start`,
		"plain directory": `mv .git/objects ../objects; ln -s ../../objects .git/objects`,
		"unusual place":   `mv .git store; echo 'gitdir: store' >.git`,
	} {
		t.Run(want, func(t *testing.T) {
			_, err := unopened(t, "repo ws; cd ws; "+setup).open()
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestOpenFindsNothing(t *testing.T) {
	for name, setup := range map[string]string{
		"no repository":   `mkdir ws`,
		"subdirectory":    `repo .; mkdir ws`,
		"no pointer back": `repo other; mkdir ws; echo "gitdir: $PWD/other/.git" >ws/.git`,
	} {
		t.Run(name, func(t *testing.T) {
			if r, err := unopened(t, setup).open(); r != nil || err != nil {
				t.Errorf("got %v, %v", r, err)
			}
		})
	}
}

func TestExportedConfig(t *testing.T) {
	f := exported(t, `repo ws; cd ws; git config user.name 'A "B" #c\d'
		git config core.pager spy; git config http.extraHeader secret
		git config 'remote.a]b.url' 'https://me:secret@example.com/r?token=secret'
		git config remote.b.url ssh://git@example.com/r
		git config include.path more; printf '[user]\nname = included\n' >.git/more
		printf '[Branch.x] Rebase\n[user]\nemail = a\\\nb  # c\n' >>.git/config`)
	const list = `git config -l | grep -v '^core.\(repos\|file\|bare\|logall\|ignorecase\|precomp\)'`
	f.same(f.agent(list), `user.name=A "B" #c\d
remote.a]b.url=https://example.com/r
remote.b.url=ssh://git@example.com/r
user.name=included
branch.x.rebase=true
user.email=ab
gc.auto=0
maintenance.auto=false
`)
}

func TestReadingChangesNothing(t *testing.T) {
	f := exported(t, "repo ws")
	f.agent("touch one; git status; git log; git branch")
	if f.dir.Changed() {
		t.Error("the directory counts as changed")
	}
	if moves := f.importWork(); moves != nil {
		t.Errorf("moved %v", moves)
	}
}

func TestExclude(t *testing.T) {
	f := exported(t, `repo ws; cd ws; echo own >.git/info/exclude; touch own .env 'a [b]* ' plain`)
	must(t, f.dir.Exclude([]string{".env", "a [b]* "}))
	f.same(f.agent("git status -s"), "?? plain\n")
	f.user("git branch mine")
	f.refresh(true)
	f.same(f.agent("git status -s"), "?? plain\n")
}

func TestMounts(t *testing.T) {
	f := unopened(t, `repo lib; repo main; git -C main worktree add -q ../ws
		git -C ws -c protocol.file.allow=always submodule -q add ../lib`)
	r, err := f.open()
	must(t, err)
	dir, err := r.Export(f.top + "/exported")
	must(t, err)
	common := f.top + "/main/.git"
	want := []Mount{
		{f.top + "/exported", common + "/worktrees/ws", false},
		{common + "/objects", "/.nestbox/git/objects", true},
		{common + "/worktrees/ws/modules", common + "/worktrees/ws/modules", true},
	}
	if !slices.Equal(dir.Mounts(), want) || !slices.Equal(r.Replaces(), []string{common}) ||
		!isDir(dir.path, "modules") {
		t.Errorf("got %v in place of %v", dir.Mounts(), r.Replaces())
	}
}

func TestFork(t *testing.T) {
	f := exported(t, "repo ws")
	before := f.user(summary)
	f.agent(`commit three; git branch parents; mkfifo "$GIT_DIR/pipe"; ln -s "$TOP" "$GIT_DIR/link"`)
	parent := f.dir
	var err error
	f.dir, err = parent.Fork(filepath.Join(f.top, "fork"))
	must(t, err)
	if f.dir.Changed() || exists(f.dir.path, "pipe") || exists(f.dir.path, "link") {
		t.Error("the fork is no clean copy")
	}
	f.agent("commit four")
	f.importWork(keepUnder + "/heads/main")
	f.same(f.user(summary), before)
	f.same(f.user("git log --format=%s --glob=refs/nestbox; git for-each-ref --format='%(refname)' refs/nestbox"),
		"four\nthree\ntwo\none\n"+keepUnder+"/heads/main\n")
	f.dir = parent
	f.same(f.agent("git log -1 --format=%s"), "three\n")
}

func TestRemove(t *testing.T) {
	f := exported(t, "repo ws")
	f.agent(`ln -s "$PWD" "$GIT_DIR/refs/link"
		chmod 0 "$GIT_DIR/objects/info" "$GIT_DIR/objects"; chmod 500 "$GIT_DIR"`)
	must(t, Remove(f.dir.path))
	f.same(f.user(`ls "$TOP"; ls`), "ws\none\ntwo\n")
}

func TestRootLeavesNoFilesOfItsOwn(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	f := exported(t, `repo ws; chown -R 4242:4242 ws; chmod 755 . ..; git config --global safe.directory '*'`)
	f.same(f.user(`find ../exported ! -uid 4242`), "")
	f.agent("commit three; git checkout -qb side; echo a >one; git stash -q")
	f.importWork()
	f.same(f.user(`find .git ! -uid 4242; git log -1 --format=%s side`), "three\n")
}
