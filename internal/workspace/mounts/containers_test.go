package mounts

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

// prelude gives scripts `refused COMMAND`, which prints the command if it succeeds.
const prelude = `refused() { if (eval "$1") >/dev/null 2>&1; then echo "allowed: $1"; fi; }` + "\n"

// fixture is a directory of test files, and a sandbox that runs as their owner.
type fixture struct {
	*testing.T
	top string
	box *container.Pool
}

// newFixture runs setup on the host, in a new directory. `repo DIR` there makes a repository with one commit.
func newFixture(t *testing.T, setup string) fixture {
	t.Parallel()
	f := fixture{T: t, top: makeDirs(t)}
	options := container.Options{
		Image: containertest.Debian(t), Guest: containertest.Guest(t), UID: os.Getuid(), GID: os.Getgid(),
	}
	cmd := exec.Command("sh", "-ec", `repo() { git init -q "$1"; mkdir "$1/sub"; echo one >"$1/sub/file"
		echo top >"$1/top"; git -C "$1" add .; git -C "$1" commit -qm first; }`+"\n"+setup)
	cmd.Dir = f.top
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	var err error
	f.box, err = backend.Open(t.Context(), options)
	must(t, err)
	return f
}

// layout returns the fixture's one layout, whose workspace is the named directory.
func (f fixture) layout(name string, options Options) *Layout {
	f.Helper()
	root := filepath.Join(f.top, name)
	containertest.RemoveCaches(f, root)
	f.Cleanup(func() { must(f.T, f.box.Close()) })
	l, err := layoutOf(f.T, root, options)
	must(f.T, err)
	return l
}

func (f fixture) want(l *Layout, script, want string) {
	f.Helper()
	var output strings.Builder
	_, err := f.box.Run(f.Context(), container.Spec{
		Script: prelude + script, Mounts: l.Mounts(), Dir: l.workspace.Root, Stdout: &output, Timeout: 3 * time.Minute,
	})
	if err != nil || output.String() != want {
		f.Errorf("%s\ngot %q, %v\nwant %q", script, &output, err, want)
	}
}

func TestGitReadsButCannotWrite(t *testing.T) {
	for name, setup := range map[string]string{
		"repository":      `repo ws`,
		"linked worktree": `repo main; git -C main worktree add -q ../ws`,
		"worktree inside its common": `repo main; git clone -q --bare main bare; git -C bare worktree add -q ws
			ln -s bare/ws ws`,
		"submodule": `repo lib; repo main; git -C main -c protocol.file.allow=always submodule -q add ../lib
			ln -s main/lib ws`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, setup)
			f.top, _ = filepath.EvalSymlinks(f.top + "/ws")
			f.want(f.layout("", Options{}), `refused 'mv .git moved'; refused 'touch .git'
				cd sub; echo two >file; git status --short; git log --format=%s; git diff | tail -n 2
				refused 'git -c user.name=t -c user.email=t@example.com commit -am second'
				refused 'echo .. >"$(git rev-parse --git-dir)/commondir"'
				refused 'echo >>"$(git rev-parse --git-common-dir)/config"'`, " M file\nfirst\n-one\n+two\n")
		})
	}
}

func TestNestedGitStaysProtected(t *testing.T) {
	f := newFixture(t, `repo ws; repo ws/a/b/lib`)
	l := f.layout("ws", Options{})
	f.want(l, `for dir in a/b/lib/.git a/b/lib a/b a "$PWD" "${PWD%/*}"; do refused "mv -T '$dir' '$dir.moved'"; done
		refused 'ln a/b/lib/.git/config alias'; echo kept >a/b/lib/new`, "")
	f.want(l, `refused 'touch a/b/lib/.git/new'; cat a/b/lib/new; git -C a/b/lib log --format=%s`, "kept\nfirst\n")
}

func TestGitFileThatDoesNotPointBack(t *testing.T) {
	f := newFixture(t, `repo private; mkdir ws; echo "gitdir: $PWD/private/.git" >ws/.git`)
	f.want(f.layout("ws", Options{}), `refused 'ls ../private'; refused 'echo >.git'; ls ..`, "ws\n")
}

func TestStateDirectoryIsHidden(t *testing.T) {
	f := newFixture(t, `mkdir -p ws/a/state/runs/.git ws/x; echo secret >ws/a/state/runs/events
		echo 'gitdir: ../a/state/runs' >ws/x/.git`)
	l := f.layout("ws", Options{
		Hidden: []string{f.top + "/ws/a/state"},
		Mounts: []container.Mount{{Source: f.top, Target: "/mnt", ReadOnly: true}},
	})
	const script = `find a/state /mnt/ws/a/state -mindepth 1; refused 'touch a/state/new'; refused 'mv -T a b'; ls a`
	f.want(l, script, "state\n")
	f.want(l.ReadOnly("child"), script, "state\n")
}

func TestReadOnlyLayout(t *testing.T) {
	f := newFixture(t, `repo ws; mkdir data`)
	plain := f.layout("ws", Options{Mounts: []container.Mount{{Source: f.top + "/data", Target: "/data"}}})
	const places = `/tmp ~ ~/.cache`
	f.want(plain, `for d in . /data `+places+`; do echo plain >$d/note; done`, "")
	f.want(plain.ReadOnly("child"), `cat note /data/note; refused 'touch note'; refused 'touch /data/note'
		refused 'cat /tmp/note'; refused 'cat ~/note'; cat ~/.cache/note
		for d in `+places+`; do echo child >$d/note; done`, "plain\nplain\nplain\n")
	f.want(plain, `for d in `+places+`; do cat $d/note; done`, "plain\nplain\nplain\n")
}

func TestReadOnlyRun(t *testing.T) {
	f := newFixture(t, `repo ws`)
	f.want(f.layout("ws", Options{ReadOnly: true}), `refused 'touch new'; refused 'rm top'; cat top`, "top\n")
}

func TestWorkspaceBelowTmpLeavesTmpWritable(t *testing.T) {
	f := newFixture(t, "")
	dir, err := os.MkdirTemp("/tmp", "nestbox-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	f.top, err = filepath.EvalSymlinks(dir)
	must(t, err)
	l := f.layout("", Options{})
	f.want(l, `echo scratch >"/tmp/${PWD##*/}.note"; echo work >note`, "")
	f.want(l, `cat "/tmp/${PWD##*/}.note" note`, "scratch\nwork\n")
	if _, err := os.Stat(dir + ".note"); err == nil {
		t.Error("a file in the container's /tmp reached the host's")
	}
}

func TestAnyLegalPath(t *testing.T) {
	const odd = "a b:c,d=e 'f' \"g\" $h\\i\n工作 "
	f := newFixture(t, "")
	// The docker command trims a filter, so the cache of a path that ends in a space could not be found to remove.
	name := filepath.Join(odd, strings.TrimSpace(odd))
	root := filepath.Join(f.top, name)
	must(t, os.MkdirAll(filepath.Join(root, odd, ".git"), 0o755))
	const script = `pwd; cd ./*/ && touch new; ls -A; refused 'touch .git/new'`
	f.want(f.layout(name, Options{}), script, root+"\n.git\nnew\n")
}
