package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func nothingIgnored(string, bool) bool { return false }

func TestMerge(t *testing.T) {
	f := newFixture(t)
	one := func(text string) files { return files{"f": text} }
	large := strings.Repeat("x", maxText)
	for name, c := range map[string]struct {
		base, ours, theirs files
		// want is ours if it is nil.
		want      files
		conflicts string
	}{
		"odd bytes": {
			one("a\r\n\xff\r\nc"), one("A\r\n\xff\r\nc"), one("a\r\n\xff\r\nC"), one("A\r\n\xff\r\nC"), "",
		},
		"a shared edit":    {one("a\nb\nc\n"), one("A\nb\nc\n"), one("A\nb\nC\n"), one("A\nb\nC\n"), ""},
		"mode and content": {one("a"), one(executable + "a"), one("b"), one(executable + "b"), ""},
		"mode of a huge file": {
			one(unstored + "a"), one(executable + unstored + "a"), one(unstored + "b"),
			one(executable + unstored + "b"), "",
		},
		"one new directory": {nil, files{"d/a": "a"}, files{"d/b": "b"}, files{"d/a": "a", "d/b": "b"}, ""},
		"deleted twice":     {files{"d/a": "a", "d/b": "b"}, files{"d/a": "a"}, nil, files{}, ""},
		"adjacent lines":    {one("a\nb\n"), one("A\nb\n"), one("a\nB\n"), nil, "f"},
		"two modes":         {one("a"), one(executable + "a"), one(private + "a"), nil, "f"},
		"binary":            {one("a\n\x00\nc\n"), one("A\n\x00\nc\n"), one("a\n\x00\nC\n"), nil, "f"},
		"large": {
			one("a\n" + large + "\nc"), one("A\n" + large + "\nc"), one("a\n" + large + "\nC"), nil, "f",
		},
		"not stored":         {one(unstored), one("a"), one("b"), nil, "f"},
		"delete and modify":  {one("a"), nil, one("b"), nil, "f"},
		"added twice":        {nil, one("a"), one("b"), nil, "f"},
		"kind":               {one("a"), one(link + "a"), one("b"), nil, "f"},
		"links":              {one(link + "a\nb\nc"), one(link + "A\nb\nc"), one(link + "a\nb\nC"), nil, "f"},
		"file and directory": {nil, one("a"), files{"f/a": "a"}, nil, "f"},
		"we deleted":         {files{"d/a": "a"}, nil, files{"d/a": "a", "d/e/b": "b"}, nil, "d/e/b"},
		"they deleted":       {files{"d/a": "a"}, files{"d/a": "A", "d/e": directory}, nil, nil, "d/a d/e"},
	} {
		if c.want == nil {
			c.want = c.ours
		}
		got, err := Merge(f.Store, f.tree(t, c.base), f.tree(t, c.ours), f.tree(t, c.theirs), nothingIgnored)
		asWanted, conflicts := got.Tree == f.tree(t, c.want), got.Conflicts
		if err != nil || !asWanted || strings.Join(conflicts, " ") != c.conflicts {
			t.Errorf("%s: the tree is as wanted: %v; conflicts %q; error %v", name, asWanted, conflicts, err)
		}
	}
}

func TestMergeReadsNoSubtreeThatOneSideLeftAlone(t *testing.T) {
	f := newFixture(t)
	tree := func(a, b byte) snapshot.Hash {
		hash, err := f.PutTree([]snapshot.Named{
			{Name: "a", Entry: snapshot.Entry{Kind: snapshot.Dir, Hash: snapshot.Hash{a}}},
			{Name: "b", Entry: snapshot.Entry{Kind: snapshot.Dir, Hash: snapshot.Hash{b}}},
		})
		check(t, err)
		return hash
	}
	got, err := Merge(f.Store, tree(1, 1), tree(2, 1), tree(1, 3), nothingIgnored)
	if got.Tree != tree(2, 3) || got.Conflicts != nil || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestEditsThatDoNotTouchGiveTheirUnion(t *testing.T) {
	f := newFixture(t)
	rapid.Check(t, func(t *rapid.T) {
		// Each side's version of a thing, then the union's, when one side or both change it.
		versions := func(before, after string) [4]string {
			who := rapid.IntRange(1, 3).Draw(t, "sides")
			both := [2]string{before, after}
			return [4]string{before, both[who&1], both[who>>1], after}
		}
		trees := [4]files{{}, {}, {}, {}}
		for i := range trees {
			trees[i]["d/e"] = directory
		}
		states := rapid.SampledFrom([]string{"absent", "", "a\n", "b\x00", executable + "a\n", link + "x", directory})
		for _, path := range []string{"a", "b", "d/a", "d/e/a", "d/e/b"} {
			for i, text := range versions(states.Draw(t, "before"), states.Draw(t, "after")) {
				if text != "absent" {
					trees[i][path] = text
				}
			}
		}
		for block := range rapid.IntRange(1, 200).Draw(t, "blocks") {
			lines := func(kind string) string {
				return strings.Repeat(fmt.Sprintf("%s %d\xff\r\n", kind, block), rapid.IntRange(0, 2).Draw(t, kind))
			}
			for i, text := range versions(lines("old"), lines("new")) {
				trees[i]["d/text"] += fmt.Sprintf("\nkept %d\n%skept", block, text)
			}
		}
		got, err := Merge(f.Store, f.tree(t, trees[0]), f.tree(t, trees[1]), f.tree(t, trees[2]), nothingIgnored)
		if err != nil || got.Conflicts != nil || got.Tree != f.tree(t, trees[3]) {
			t.Fatalf("no union: conflicts %q, error %v", got.Conflicts, err)
		}
	})
}

func TestMergesAgreeWithGit(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var base []string
		for i := range rapid.IntRange(0, 30).Draw(t, "lines") {
			base = append(base, fmt.Sprintln("line", i))
			if i%3 == 0 {
				base = append(base, "\n")
			}
		}
		edited := func() []string {
			lines := slices.Clone(base)
			for range rapid.IntRange(1, 3).Draw(t, "edits") {
				at := rapid.IntRange(0, len(lines)).Draw(t, "at")
				added := rapid.SliceOfN(rapid.SampledFrom([]string{"x\n", "y\r\n", "\n"}), 0, 2).Draw(t, "added")
				lines = slices.Replace(lines, at, min(len(lines), at+rapid.IntRange(0, 2).Draw(t, "deleted")), added...)
			}
			return lines
		}
		ours, theirs := edited(), edited()
		writeFiles(t, dir, files{
			"base": strings.Join(base, ""), "ours": strings.Join(ours, ""), "theirs": strings.Join(theirs, ""),
		})
		want, err := git(dir, "", "merge-file", "-p", "ours", "base", "theirs")
		if err != nil && !strings.Contains(want, "<<<<<<<") {
			t.Fatal(want, err)
		}
		// Where two diffs are equally short, one may touch the other side's edit and one not.
		if got, ok := mergeLines(base, ours, theirs); ok && err == nil && got != want {
			t.Fatalf("got %q, and git %q", got, want)
		}
	})
}

func TestDiffIsRightOnTextsWithNothingToHoldOnTo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, kinds := range []int{1, 2, 50, 50_000} {
		var texts [2][]string
		for i := range 100_001 {
			texts[i%2] = append(texts[i%2], fmt.Sprintln(random.IntN(kinds)))
		}
		if got, ok := mergeLines(texts[0], texts[1], texts[0]); !ok || got != strings.Join(texts[1], "") {
			t.Errorf("with %d kinds of line, the edits do not give the second text", kinds)
		}
		var rebuilt []string
		at := 0
		for _, e := range diffLines(texts[0], texts[1]) {
			rebuilt, at = append(append(rebuilt, texts[0][at:e.Start]...), texts[1][e.ReplStart:e.ReplEnd]...), e.End
		}
		if !slices.Equal(append(rebuilt, texts[0][at:]...), texts[1]) {
			t.Errorf("with %d kinds of line, the diff is wrong", kinds)
		}
	}
}
