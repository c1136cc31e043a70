package diff

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// rulesAtStart ignore *.o, .envrc and directories named out. The directory src exists.
func rulesAtStart(t *testing.T) *ignore.Rules {
	dir := t.TempDir()
	writeFiles(t, dir, files{".gitignore": "*.o\nout/\n.envrc\n", "src/a": ""})
	return ignore.Read(&locate.Workspace{Root: dir}, ignore.Settings{})
}

func TestAnIgnoredFileNeverConflicts(t *testing.T) {
	f, rules := newFixture(t), rulesAtStart(t)
	one := func(text string) files { return files{"a.o": text} }
	cache := func(dir, text string) files { return files{dir + "/.gitignore": "# made\n*\n", dir + "/v": text} }
	for name, c := range map[string]struct {
		base, ours, theirs files
		// want is ours if it is nil.
		want             files
		aside, conflicts string
	}{
		"added twice":         {nil, one("a"), one("b"), nil, "a.o", ""},
		"changed twice":       {one("a"), one("b"), one("c"), nil, "a.o", ""},
		"lines merge":         {one("a\nb\nc\n"), one("A\nb\nc\n"), one("a\nb\nC\n"), one("A\nb\nC\n"), "", ""},
		"two modes":           {one("a"), one(executable + "a"), one(private + "a"), nil, "a.o", ""},
		"we deleted":          {one("a"), files{}, one("b"), nil, "a.o", ""},
		"they deleted":        {one("a"), one("b"), nil, nil, "", ""},
		"a link":              {one("a"), one("b"), one(link + "c"), nil, "a.o", ""},
		"a directory's modes": {nil, files{"out": directory + private}, files{"out": directory}, nil, "", ""},
		"file and directory":  {nil, one("a"), files{"a.o/b": "b"}, nil, "a.o/b", ""},
		"the rest merges": {
			nil, one("a"), files{"a.o": "b", "b.o": "b", "c": "c"}, files{"a.o": "a", "b.o": "b", "c": "c"}, "a.o", "",
		},
		"we removed the directory": {files{"d/a": "a"}, files{}, files{"d/a": "a", "d/out/b": "b"}, nil, "d/out/b", ""},
		"they removed the directory": {
			files{"d/a": "a", "d/e": directory + private, "d/e/a": "a"},
			files{"d/a": "a", "d/e": directory + private, "d/e/a": "a", "d/e/a.o": "b"}, nil,
			files{"d/e": directory + private, "d/e/a.o": "b"}, "", "",
		},
		"they removed an ignored directory": {files{"out/a": "a"}, files{"out/a": "a", "out/b": "b"}, nil, nil, "", ""},
		"ours is in the way of a source": {
			files{"d/a": "a"}, files{"d/a": "a", "d/a.o": "b"}, files{"d": "d"}, files{"d": "d"}, "d/a.o", "",
		},
		"a source beside it still conflicts": {
			files{"d/a": "a"}, files{"d/a": "b", "d/a.o": "b"}, nil, nil, "", "d/a",
		},
		"a tool's cache": {nil, cache(".c", "a"), cache(".c", "b"), nil, ".c/v", ""},
		"Python's cache": {
			nil, files{"__pycache__/a": "a"}, files{"__pycache__/a": "b"}, nil, "__pycache__/a", "",
		},
		"a cache on one side":  {nil, files{"new/v": "a"}, cache("new", "b"), cache("new", "a"), "", "new/v"},
		"no cache of the past": {nil, cache("src", "a"), cache("src", "b"), nil, "", "src/v"},
		"a later rule": {
			files{".gitignore": "v"}, files{".gitignore": "v", "v": "a"}, files{".gitignore": "v", "v": "b"},
			nil, "", "v",
		},
	} {
		if c.want == nil {
			c.want = c.ours
		}
		base, ours, theirs := f.tree(t, c.base), f.tree(t, c.ours), f.tree(t, c.theirs)
		got, err := Merge(f.Store, base, ours, theirs, IgnoredIn(f.Store, rules, base, ours, theirs))
		check(t, err)
		aside, conflicts := strings.Join(Files(got.Aside), " "), strings.Join(got.Conflicts, " ")
		if asWanted := got.Tree == f.tree(t, c.want); !asWanted || aside != c.aside || conflicts != c.conflicts {
			t.Errorf("%s: the tree is as wanted: %v; aside %q; conflicts %q", name, asWanted, aside, conflicts)
		}
	}
}

func TestFold(t *testing.T) {
	f, rules := newFixture(t), rulesAtStart(t)
	before := files{"src/a": "a", "gone.o": "a"}
	after := files{
		"src/a": "b", "src/.gitignore": "*", "new/a": "a", "new/a.o": "a", "only/out/a": "a", "only/out/b/c": "a",
		".c/.gitignore": "*", ".envrc": "run", "x\n.o": "a",
	}
	ignored := IgnoredIn(f.Store, rules, f.tree(t, before), f.tree(t, after))
	rest, folded := Fold(f.changes(t, before, after), ignored, true)
	if got := strings.Join(Files(rest), " "); got != ".envrc new/a src/.gitignore src/a" {
		t.Errorf("the rest is %s", got)
	}
	if want := `6 ignored files changed: .c/, gone.o, new/a.o, only/out/, "x\n.o"`; folded.String() != want {
		t.Errorf("got %s, want %s", folded, want)
	}
	rest, _ = Fold(f.changes(t, before, after), ignored, false)
	if got := strings.Join(Files(rest), " "); got != "new/a src/.gitignore src/a" {
		t.Errorf("without any ignored file, the rest is %s", got)
	}
}
