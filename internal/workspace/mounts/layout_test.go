package mounts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// makeDirs makes the named directories in a new one.
func makeDirs(t *testing.T, names ...string) string {
	t.Helper()
	top, err := locate.Resolve(t.TempDir())
	must(t, err)
	for _, name := range names {
		must(t, os.MkdirAll(filepath.Join(top, name), 0o755))
	}
	return top
}

func layoutOf(t *testing.T, root string, options Options) (*Layout, error) {
	t.Helper()
	w, err := locate.Find(root)
	must(t, err)
	return New(w, options)
}

func TestRefusedMounts(t *testing.T) {
	top := makeDirs(t, "ws/.git/hooks", "ws/lib/.git", "data", "state/runs")
	must(t, os.Symlink("ws/.git", top+"/link"))
	must(t, os.Symlink("../data", top+"/ws/link"))
	for _, test := range []struct{ source, target, problem string }{
		{"/ws", "/mnt", "writable"},
		{"", "/mnt", "writable"},
		{"/ws/.git", "/mnt", "writable"},
		{"/ws/.git/hooks", "", "writable"},
		{"/ws/lib", "/mnt", "writable"},
		{"/link", "/mnt", "writable"},
		{"/state/runs", "/mnt", "hidden from every container"},
		{"/missing", "/mnt", "give a file or directory that exists"},
		{"/data", "mnt", "must be an absolute path"},
		{"/data", "/", "for itself"},
		{"/data", "/proc/sys", "for itself"},
		{"/data", "/.nestbox/bin", "for itself"},
		{"/data", container.Home, "for itself"},
		{"/data", top + "/ws/.git", "already mounted"},
		{"/data", top + "/ws/missing", "missing or a link"},
		{"/data", top + "/ws/link", "missing or a link"},
	} {
		mounts := []container.Mount{{Source: top + test.source, Target: test.target}}
		_, err := layoutOf(t, top+"/ws", Options{Mounts: mounts, Hidden: []string{top + "/state"}})
		if err == nil || !strings.Contains(err.Error(), test.problem) {
			t.Errorf("%s at %q: got %v, want an error with %q", test.source, test.target, err, test.problem)
		}
	}
}

func TestHiddenDirectoryCannotBeTheWorkspace(t *testing.T) {
	top := makeDirs(t, "state/runs")
	if _, err := layoutOf(t, top+"/state/runs", Options{Hidden: []string{top + "/state"}}); err == nil {
		t.Error("a directory inside the state directory was accepted")
	}
}

func TestGitDirectoryAsTheWorkspaceIsRefused(t *testing.T) {
	top := makeDirs(t, "ws/.git")
	if _, err := layoutOf(t, top+"/ws/.git", Options{}); err == nil || !strings.Contains(err.Error(), "git directory") {
		t.Errorf("got %v", err)
	}
}

func TestNarrowedLayoutsShareNothingWritable(t *testing.T) {
	top := makeDirs(t, "ws/a/b/.git", "data")
	extra := []container.Mount{{Source: top + "/data", Target: "/data"}}
	plain, err := layoutOf(t, top+"/ws", Options{Mounts: extra})
	must(t, err)
	before := plain.Mounts()
	for _, m := range append(plain.ReadOnly("child").Mounts(), plain.LoopMounts()...) {
		ofTheRun := m.Kind == container.Scratch || m.Kind == container.CacheLayer
		if !m.ReadOnly && (!ofTheRun || slices.Contains(before, m)) {
			t.Errorf("a narrowed layout can write %+v", m)
		}
	}
	if !slices.Equal(plain.Mounts(), before) || !slices.Equal(plain.Extra(), extra) {
		t.Errorf("narrowing changed the layout to %+v", plain.Mounts())
	}
}
