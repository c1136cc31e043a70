package verify

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func openStore(t *testing.T) *snapshot.Store {
	store, err := snapshot.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

type fataler interface{ Fatal(...any) }

// treeOf stores a tree that is written as words: PATH=CONTENT for a file, PATH*CONTENT for a program, PATH>TARGET for a
// link, PATH/ for a directory and PATH! for a locked one.
func treeOf(t fataler, store *snapshot.Store, text string) snapshot.Hash {
	var changes []snapshot.Change
	for _, word := range strings.Fields(text) {
		i := strings.IndexAny(word, "=*>!")
		if i < 0 {
			i = len(word) - 1
		}
		entry := map[byte]snapshot.Entry{
			'=': {Kind: snapshot.File, Mode: 0o644}, '*': {Kind: snapshot.File, Mode: 0o755},
			'>': {Kind: snapshot.Link}, '/': {Kind: snapshot.Dir, Mode: 0o755}, '!': {Kind: snapshot.Dir, Mode: 0},
		}[word[i]]
		if entry.Kind != snapshot.Dir {
			entry.Size = int64(len(word[i+1:]))
			entry.Hash, _ = store.PutBytes([]byte(word[i+1:]))
		}
		changes = append(changes, snapshot.Change{Path: word[:i], After: entry})
	}
	tree, err := store.Edit(snapshot.Empty(), changes)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestRestore(t *testing.T) {
	store := openStore(t)
	for name, c := range map[string]struct{ globs, dir, base, left, want string }{
		"an edit":        {"*_test.go", "", "p/a_test.go=1 a=1", "p/a_test.go=2 a=2", "p/a_test.go=1 a=2"},
		"a removal":      {"**/*_test.go", "", "p/a_test.go=1 p/a.go=1", "", "p/a_test.go=1"},
		"a new file":     {"**/*_test.go", "", "a.go=1", "a.go=1 a_test.go=1 p/b_test.go=1", "a.go=1 p/"},
		"a mode":         {"t/run", "", "t/run*1", "t/run=1", "t/run*1"},
		"a locked dir":   {"*.t", "", "p/a.t=1", "p! p/a.t=1", "p/a.t=1"},
		"a rename":       {"*.t", "", "p/a.t=1 p/a=1", "q/a.t=1 q/a=1", "p/a.t=1 q/a=1"},
		"a directory":    {"t", "", "t/a=1", "t/a=2 t/d/b=1 u=1", "t/a=1 u=1"},
		"file to dir":    {"t/a", "", "t/a=1", "t/a/b=1", "t/a=1"},
		"dir to file":    {"t/*.t", "", "t/a.t=1 t/b=1", "t=1", "t/a.t=1"},
		"file to link":   {"*.t", "", "a.t=1", "a.t>b b=2", "a.t=1 b=2"},
		"dir to link":    {"t/*.t", "", "t/a.t=1", "t>u u/a.t=2", "t/a.t=1 u/a.t=2"},
		"a new way in":   {"t/**/*.t", "", "t/a.t=1", "t/a.t=1 t/l>../u u/b.t=1", "t/a.t=1 u/b.t=1"},
		"an absolute":    {"t/*/*.t", "", "t/", "t/l>/w/u u/b.t=1", "t/ u/b.t=1"},
		"by the root":    {"t/*/*.t", "", "t/", "t/l>.. b.t=1", "t/ b.t=1"},
		"other links":    {"*.t", "", "a.t=1", "a.t=1 l>. m>m n>/etc", "a.t=1 l>. m>m n>/etc"},
		"a package link": {"*.t p/f", "", "p/a.t=1", "p/a.t=1 n/p>../p", "p/a.t=1 n/p>../p"},
		"a link's file":  {"t", "", "t/l>../m m>f f=1 g=1", "t/l>../m m>g f=2 g=2", "t/l>../m m>f f=1 g=2"},
		"a linked dir":   {"t/**", "", "t>u u/a=1", "t>u u/a=2 u/b=1", "t>u u/a=1"},
		"a dangling one": {"t", "", "t/l>../f", "t/l>../f f=1", "t/l>../f"},
		"own project":    {"t", "", "t/l>.. a=1", "t/l>.. a=2", "t/l>.. a=2"},
		"braces":         {"*.{t,u}", "", "a.t=1 a.u=1 a.v=1", "a.t=2 a.u=2 a.v=2", "a.t=1 a.u=1 a.v=2"},
		"from either":    {"t/a", "/p", "t/a=1 p/t/a=1 q/t/a=1", "q/t/a=2", "t/a=1 p/t/a=1 q/t/a=2"},
		"from here":      {"./a ../b", "/p", "a=1 b=1 p/a=1", "a=2", "a=2 b=1 p/a=1"},
		"from the root":  {"/a /w/b", "/p", "a=1 b=1 p/a=1", "p/a=2", "a=1 b=1 p/a=2"},
		"an odd name":    {"app/[id]/a", "", "app/[id]/a=1", "app/[id]/a=2", "app/[id]/a=1"},
		"all but exempt": {".", "", "a=1", "a=2 .git/", "a=1 .git/"},
		"bytecode": {
			"t_*.py /u_*", "", "p/t_a.py=1 p/__pycache__/t_a.311.pyc=1",
			"p/t_a.py=1 p/__pycache__/t_a.311.pyc=2 p/__pycache__/a.311.pyc=2 __pycache__/u_a.311-pytest-8.0.pyc=2",
			"p/t_a.py=1 p/__pycache__/t_a.311.pyc=1 p/__pycache__/a.311.pyc=2 __pycache__/",
		},
	} {
		guard := &Guard{
			Store: store, Base: treeOf(t, store, c.base), Exempt: []string{".git"},
			Globs: CompileGlobs(strings.Fields(c.globs), "/w", "/w"+c.dir),
		}
		got, err := guard.Restore(treeOf(t, store, c.left))
		if wrong, _ := store.Diff(treeOf(t, store, c.want), got); err != nil || len(wrong) > 0 {
			t.Errorf("%s: the tree differs in %+v (%v)", name, wrong, err)
		}
	}
}

// The oracle is the glob library on whole paths, which the walk does not use.
func TestRestoreKeepsMatchesAndLeavesTheRest(t *testing.T) {
	store := openStore(t)
	dir := rapid.SampledFrom([]string{"", "a/", "b/", "a/b/", "b/a/"})
	file := rapid.Custom(func(t *rapid.T) string {
		return dir.Draw(t, "dir") + rapid.SampledFrom([]string{"x", "y", "x.t"}).Draw(t, "name")
	})
	files := rapid.MapOf(file, rapid.SampledFrom([]string{"=1", "=2", "*1"}))
	globs := rapid.SampledFrom([]string{"**/*.t", "a/**", "*/x", "a/**/y", "**/b/*", "{a,b}/?"})
	rapid.Check(t, func(t *rapid.T) {
		glob, base, left := globs.Draw(t, "glob"), files.Draw(t, "base"), files.Draw(t, "left")
		protected := func(path, _ string) bool {
			return doublestar.MatchUnvalidated(glob, path) || doublestar.MatchUnvalidated(glob+"/**", path)
		}
		stored := func(files map[string]string) snapshot.Hash {
			var text string
			for path, content := range files {
				text += " " + path + content
			}
			return treeOf(t, store, text)
		}
		want := maps.Clone(left)
		maps.DeleteFunc(want, protected)
		for path, content := range base {
			if protected(path, content) {
				want[path] = content
			}
		}
		guard := &Guard{Store: store, Base: stored(base), Globs: CompileGlobs([]string{glob}, "/w", "/w")}
		got, err := guard.Restore(stored(left))
		wrong, _ := store.Diff(stored(want), got)
		wrong = slices.DeleteFunc(wrong, func(c snapshot.Change) bool { return c.After.Kind == snapshot.Dir })
		if err != nil || len(wrong) > 0 {
			t.Fatalf("the tree differs in %+v (%v)", wrong, err)
		}
	})
}

func TestUnmatched(t *testing.T) {
	store := openStore(t)
	globs := CompileGlobs([]string{"t", "tset"}, "/w", "/w")
	guard := &Guard{Store: store, Base: treeOf(t, store, "t/a=1"), Globs: globs}
	if got := guard.Unmatched(); !slices.Equal(got, []string{"tset"}) {
		t.Errorf("got %q", got)
	}
}

func TestStampsWatchWhatIsNamedOrNotIgnored(t *testing.T) {
	root, leftOut := t.TempDir(), []string{"data", "deps", "big"}
	write := func(content string, names ...string) {
		for _, name := range names {
			if err := os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	all := []string{"data/a.csv", "data/b", "deps/a.t", "big/a.t"}
	guard := &Guard{Globs: CompileGlobs([]string{"data/*.csv", "*.t"}, root, root)}
	ignored := func(path string, _ bool) bool { return path != "big" }
	write("1", all...)
	before := guard.Stamp(leftOut, ignored)
	write("22", append(all, "data/new.csv")...)
	got, want := before.Changed(guard.Stamp(leftOut, ignored)), []string{"big/a.t", "data/a.csv", "data/new.csv"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
