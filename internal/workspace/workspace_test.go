package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mask"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/volume"
	"github.com/nestbox/nestbox/internal/workspace/workspacetest"
)

type files = map[string]string

// fixture is a prepared Root whose volumes are plain directories.
type fixture struct {
	*testing.T
	*Root
	dir      string
	volumes  workspacetest.Volumes
	warnings []string
}

func newFixture(t *testing.T, options RootOptions, content files) *fixture {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir, err := filepath.EvalSymlinks(t.TempDir())
	f := &fixture{T: t, dir: dir, volumes: workspacetest.Volumes{Dir: t.TempDir()}}
	f.check(err)
	f.write(dir, content)
	location, err := locate.Find(dir)
	f.check(err)
	layout, err := mounts.New(location, mounts.Options{})
	f.check(err)
	masks, err := StartMasks(layout, mask.Options{Workspace: location, Warn: f.warn})
	f.check(err)
	t.Cleanup(masks.Close)
	host, err := OpenHost(location, layout, masks, HostOptions{StateDir: t.TempDir(), Warn: f.warn})
	f.check(err)
	t.Cleanup(func() { f.check(host.Close()) })
	runner := &containertest.Runner{Handle: func(_ context.Context, spec container.Spec) (container.Result, error) {
		return f.volumes.Copy(spec)
	}}
	options.Warn, options.GitDirs = f.warn, func() (string, error) { return t.TempDir(), nil }
	volumes := &volume.Maker{Runner: runner, Store: host.Store, MaxBytes: 1 << 30, Plain: true}
	f.Root = NewRoot(host, layout, NewSite(host, volumes, nil), options)
	f.check(f.Prepare(t.Context()))
	return f
}

func (f *fixture) warn(text string) { f.warnings = append(f.warnings, text) }

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// dirOf returns the directory that commands see as the workspace's root.
func (f *fixture) dirOf(w *Workspace) string {
	dir, _ := f.volumes.HostPath(w.Mounts(), f.dir)
	return dir
}

func (f *fixture) write(dir string, content files) {
	f.Helper()
	for name, text := range content {
		f.check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		f.check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
}

// want checks files' content, which is "missing" for one that does not exist.
func (f *fixture) want(dir string, content files) {
	f.Helper()
	for name, want := range content {
		got, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, os.ErrNotExist) {
			got = []byte("missing")
		}
		if string(got) != want {
			f.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

// edit forks a workspace, writes files in the copy, and returns the change set.
func (f *fixture) edit(w *Workspace, name string, content files) (base, tree snapshot.Hash) {
	f.Helper()
	base, err := w.Freeze(f.Context())
	f.check(err)
	fork, err := w.Fork(f.Context(), ForkOptions{Name: name, Base: base, Tree: base})
	f.check(err)
	f.write(f.dirOf(fork.Workspace), content)
	tree, err = fork.Collect(f.Context(), f.warn)
	f.check(err)
	return base, tree
}

func (f *fixture) merge(into *Workspace, base, tree snapshot.Hash) error {
	_, err := into.Merge(f.Context(), base, tree)
	return err
}

func (f *fixture) wantConflict(err error, paths ...string) {
	f.Helper()
	if conflict, ok := errors.AsType[*ConflictError](err); !ok || !slices.Equal(conflict.Paths, paths) {
		f.Errorf("got %v, want a conflict in %v", err, paths)
	}
}

func TestForksMergeUnlessTheyTouchTheSameLines(t *testing.T) {
	f := newFixture(t, RootOptions{}, files{"a": "1\n2\n3\n4\n5\n"})
	w := f.Workspace()
	base, first := f.edit(w, "1", files{"a": "one\n2\n3\n4\n5\n"})
	_, last := f.edit(w, "2", files{"a": "1\n2\n3\n4\nfive\n", "b": "new"})
	_, clashing := f.edit(w, "3", files{"a": "uno\n2\n3\n4\n5\n", "c": "new"})
	f.want(f.dir, files{"a": "1\n2\n3\n4\n5\n", "b": "missing"})

	f.check(f.merge(w, base, first))
	f.check(f.merge(w, base, last))
	f.wantConflict(f.merge(w, base, clashing), "a")
	f.want(f.dir, files{"a": "one\n2\n3\n4\nfive\n", "b": "new", "c": "missing"})
}

func TestACopyHasNoSecretAndCannotOverwriteOne(t *testing.T) {
	f := newFixture(t, RootOptions{Review: true}, files{".env": "KEY=1", "a": "plain"})
	f.want(f.dirOf(f.Workspace()), files{".env": "", "a": "plain"})
	base, tree := f.edit(f.direct, "1", files{".env": "KEY=2"})
	f.wantConflict(f.merge(f.direct, base, tree), ".env")
	f.want(f.dir, files{".env": "KEY=1"})
}

func TestAMergeIntoAReviewStaysThere(t *testing.T) {
	f := newFixture(t, RootOptions{Review: true}, files{"a": "old"})
	base, tree := f.edit(f.Workspace(), "1", files{"a": "new"})
	f.check(f.merge(f.Durable(), base, tree))
	f.want(f.dirOf(f.Workspace()), files{"a": "new"})
	f.want(f.dir, files{"a": "old"})
}

func TestAReadOnlyWorkspaceTakesNoMerge(t *testing.T) {
	f := newFixture(t, RootOptions{}, files{"a": "old"})
	base, tree := f.edit(f.Workspace(), "1", files{"a": "new"})
	if f.merge(f.Workspace().ReadOnly("2"), base, tree) == nil {
		t.Error("the merge succeeded")
	}
	f.want(f.dir, files{"a": "old"})
}

func TestAGitDirectoryMadeInACopyIsLeftOut(t *testing.T) {
	f := newFixture(t, RootOptions{}, nil)
	base, tree := f.edit(f.Workspace(), "1", files{"sub/.git/config": "[core]", "sub/a": "new"})
	f.check(f.merge(f.Workspace(), base, tree))
	f.want(f.dir, files{"sub/.git/config": "missing", "sub/a": "new"})
	if len(f.warnings) != 1 || !strings.HasSuffix(f.warnings[0], "sub/.git") {
		t.Errorf("the warnings are %q", f.warnings)
	}
}

func TestSyncCarriesChangesBothWays(t *testing.T) {
	f := newFixture(t, RootOptions{Remote: true}, files{"a": "old", ".env": "KEY=1"})
	remote := f.dirOf(f.Workspace())
	f.write(remote, files{"a": "by a command", ".env": "KEY=2"})
	_, _, err := f.Sync().Pull(t.Context())
	f.check(err)
	f.want(f.dir, files{"a": "by a command", ".env": "KEY=1"})

	f.write(f.dir, files{"b": "by the user"})
	f.check(f.Prepare(t.Context()))
	f.want(remote, files{"a": "by a command", "b": "by the user", ".env": ""})
}

func TestSyncHandsBackWhatConflicts(t *testing.T) {
	f := newFixture(t, RootOptions{Remote: true}, files{"a": "old"})
	f.write(f.dirOf(f.Workspace()), files{"a": "by a command", "b": "new"})
	f.write(f.dir, files{"a": "by the user"})
	base, tree, err := f.Sync().Pull(t.Context())
	f.wantConflict(err, "a")
	f.want(f.dir, files{"a": "by the user", "b": "missing"})

	f.write(f.dir, files{"a": "old"})
	f.check(f.merge(f.Durable(), base, tree))
	f.want(f.dir, files{"a": "by a command", "b": "new"})
}

func TestTheRunnerMasksAgainWhenAFileHasMoved(t *testing.T) {
	f := newFixture(t, RootOptions{}, files{"app/.env": "KEY=1"})
	var masked []string
	inner := &containertest.Runner{Handle: func(_ context.Context, spec container.Spec) (container.Result, error) {
		masked = append(masked, Relative(f.dir, []string{spec.Mounts[len(spec.Mounts)-1].Target})...)
		if os.Rename(f.dir+"/app", f.dir+"/moved") == nil {
			return container.Result{}, container.ErrMoved
		}
		return container.Result{}, nil
	}}
	_, err := f.direct.Host.Masks.Runner(inner).Run(t.Context(), container.Spec{Mounts: f.Workspace().Mounts()})
	if want := []string{"app/.env", "moved/.env"}; err != nil || !slices.Equal(masked, want) {
		t.Errorf("masked %q, %v; want %q", masked, err, want)
	}
}
