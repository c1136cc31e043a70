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
		"reftable":        `git config extensions.refStorage reftable`,
		"partial clone":   `git config remote.origin.promisor true`,
		"does not know":   `git config extensions.future true`,
		"merge":           `git rev-parse HEAD >.git/MERGE_HEAD`,
		"plain directory": `mv .git/objects ../objects; ln -s ../../objects .git/objects`,
		"unusual place":   `mv .git store; echo 'gitdir: store' >.git`,
	} {
		t.Run(want, func(t *testing.T) {
			if _, err := unopened(t, "repo ws; cd ws; "+setup).open(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestOpenFindsNothing(t *testing.T) {
	for name, setup := range map[string]string{
		"no repository": `mkdir ws`,
		"subfolder":     `repo .; mkdir ws`,
		"not vouched":   `repo other; mkdir ws; echo "gitdir: $PWD/other/.git" >ws/.git`,
	} {
		t.Run(name, func(t *testing.T) {
			if r, err := unopened(t, setup).open(); r != nil || err != nil {
				t.Errorf("got %v, %v", r, err)
			}
		})
	}
}

func TestLentConfig(t *testing.T) {
	f := lent(t, `repo ws; cd ws; git config user.name 'A "B" #c\d'; git config core.pager spy; git config http.extraHeader secret
		git config 'remote.a]b.url' 'https://me:secret@example.com/r?token=secret'; git config remote.b.url ssh://git@example.com/r
		printf '[Branch.x] Rebase ; why\n[user]\nemail = a\\\nb  # c\n' >>.git/config`)
	f.same(f.agent(`git config -l | grep -v '^core.\(repos\|file\|bare\|logall\|ignorecase\|precomp\)'`), `user.name=A "B" #c\d
remote.a]b.url=https://example.com/r
remote.b.url=ssh://git@example.com/r
branch.x.rebase=true
user.email=ab
gc.auto=0
maintenance.auto=false
`)
}

func TestReadingChangesNothing(t *testing.T) {
	f := lent(t, "repo ws")
	f.agent("touch one; git status; git log; git branch")
	if f.folder.Changed() {
		t.Error("the directory counts as changed")
	}
	if moves := f.receive(); moves != nil {
		t.Errorf("moved %v", moves)
	}
}

func TestExclude(t *testing.T) {
	f := lent(t, `repo ws; cd ws; echo own >.git/info/exclude; touch own .env 'a [b]* ' plain`)
	must(t, f.folder.Exclude([]string{".env", "a [b]* "}))
	f.same(f.agent("git status -s"), "?? plain\n")
	f.user("git branch mine")
	f.refresh(true)
	f.same(f.agent("git status -s"), "?? plain\n")
}

func TestMounts(t *testing.T) {
	f := unopened(t, `repo lib; repo main; git -C main worktree add -q ../ws; git -C ws -c protocol.file.allow=always submodule -q add ../lib`)
	r, err := f.open()
	must(t, err)
	folder, err := r.Export(f.top + "/lent")
	must(t, err)
	common := f.top + "/main/.git"
	want := []Mount{
		{f.top + "/lent", common + "/worktrees/ws", false},
		{common + "/objects", "/.nestbox/git/objects", true},
		{common + "/worktrees/ws/modules", common + "/worktrees/ws/modules", true},
	}
	if !slices.Equal(folder.Mounts(), want) || !slices.Equal(r.Replaces(), []string{common}) || !isFolder(folder.dir, "modules") {
		t.Errorf("got %v in place of %v", folder.Mounts(), r.Replaces())
	}
}

func TestFork(t *testing.T) {
	f := lent(t, "repo ws")
	before := f.user(summary)
	f.agent(`commit three; git branch parents; mkfifo "$GIT_DIR/pipe"; ln -s "$TOP" "$GIT_DIR/link"`)
	parent := f.folder
	var err error
	f.folder, err = parent.Fork(filepath.Join(f.top, "fork"))
	must(t, err)
	if f.folder.Changed() || exists(f.folder.dir, "pipe") || exists(f.folder.dir, "link") {
		t.Error("the fork is no clean copy")
	}
	f.agent("commit four")
	f.receive(keepUnder + "/heads/main")
	f.same(f.user(summary), before)
	f.same(f.user("git log --format=%s --glob=refs/nestbox; git for-each-ref --format='%(refname)' refs/nestbox"),
		"four\nthree\ntwo\none\n"+keepUnder+"/heads/main\n")
	f.folder = parent
	f.same(f.agent("git log -1 --format=%s"), "three\n")
}

func TestRemove(t *testing.T) {
	f := lent(t, "repo ws")
	f.agent(`ln -s "$PWD" "$GIT_DIR/refs/link"; chmod 0 "$GIT_DIR/objects/info" "$GIT_DIR/objects"; chmod 500 "$GIT_DIR"`)
	must(t, Remove(f.folder.dir))
	f.same(f.user(`ls "$TOP"; ls`), "ws\none\ntwo\n")
}

func TestRootLeavesNoFilesOfItsOwn(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	f := lent(t, `repo ws; chown -R 4242:4242 ws; chmod 755 . ..; git config --global safe.directory '*'`)
	f.same(f.user(`find ../lent ! -uid 4242`), "")
	f.agent("commit three; git checkout -qb side; echo a >one; git stash -q")
	f.receive()
	f.same(f.user(`find .git ! -uid 4242; git log -1 --format=%s side`), "three\n")
}
