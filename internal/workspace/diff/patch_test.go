package diff

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawFiles(t *rapid.T, into files, prefix string) files {
	part := rapid.SampledFrom([]string{
		"a\n", "b\n", "c\n", "d\ne\nf\ng\nh\ni\nj\n", "\n", "x\r\n", "\xff", "-- y\n", "\\",
	})
	text := rapid.Map(rapid.SliceOfN(part, 0, 8), func(parts []string) string { return strings.Join(parts, "") })
	fixed := rapid.SampledFrom([]string{"", "same\n", executable, executable + "same\n", link + "x", link + "y z"})
	for _, name := range []string{"a", "b c", "é\"\\\t\n", " d "} {
		switch kind := rapid.IntRange(0, 8).Draw(t, "kind"); {
		case kind == 0 && strings.Count(prefix, "/") < 2:
			drawFiles(t, into, prefix+name+"/")
		case kind == 1:
			into[prefix+name] = text.Draw(t, "text")
		case kind == 2:
			into[prefix+name] = fixed.Draw(t, "fixed")
		case kind == 3:
			into[prefix+name] = "\x00" + string(rapid.SliceOfN(rapid.Byte(), 0, 120).Draw(t, "bytes"))
		case kind == 4:
			into[prefix+name] = executable + text.Draw(t, "text")
		}
	}
	return into
}

func TestGitAppliesThePatchBothWays(t *testing.T) {
	f, root := newFixture(t), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		before, after := drawFiles(t, files{}, ""), drawFiles(t, files{}, "")
		after["new"] = "a patch must not be empty\n"
		var patch strings.Builder
		omitted, err := WritePatch(&patch, f.Store, f.changes(t, before, after), nil)
		if err != nil || len(omitted) > 0 {
			t.Fatalf("omitted %q, error %v", omitted, err)
		}
		dir, err := os.MkdirTemp(root, "")
		check(t, err)
		writeFiles(t, dir, before)
		if rapid.Bool().Draw(t, "in a repository") {
			_, err := git(dir, "", "init", "--template=")
			check(t, err)
		}
		for i, want := range []files{after, before} {
			args := []string{"apply", "-R"}[:i+1]
			out, err := git(dir, patch.String(), args...)
			if got := readFiles(t, dir); err != nil || !maps.Equal(got, want) {
				t.Fatalf("git %s: %v: %s\ngot  %q\nwant %q\n%s", args, err, out, got, want, patch.String())
			}
		}
	})
}

func isEnv(name string) bool { return path.Base(name) == ".env" }

func TestPatchOmits(t *testing.T) {
	f := newFixture(t)
	for name, c := range map[string]struct {
		before, after  files
		omitted, shown string
	}{
		"empty directories": {files{"old": directory}, files{"d/new": directory}, "d/new old", ""},
		"file modes":        {files{"a": "a"}, files{"a": private + "a", "b": private + "b"}, "a b", "b"},
		"directory modes": {
			files{"a/f": "f"}, files{"a": directory + private, "a/f": "f", "b": directory + private, "b/f": "g"},
			"a b", "b/f",
		},
		".git": {
			nil, files{"a/.git/config": "SECRET", "b/.GIT": "SECRET", ".gitignore": "x"},
			"a/.git/config b/.GIT", ".gitignore",
		},
		"not stored": {
			files{"a": unstored, "b": unstored + "b"}, files{"a": "a", "b": executable + unstored + "b"}, "a", "b",
		},
		"hidden": {
			files{".env": "SECRET"}, files{".env": "SECRET 2", "d/.env/a": "SECRET 3", "e": ""}, ".env d/.env/a", "e",
		},
		"renamed from":        {files{".env": "SECRET"}, files{"a": "SECRET", "b": "SECRET"}, ".env a b", ""},
		"renamed to":          {files{"a": "SECRET"}, files{".env": "SECRET"}, ".env a", ""},
		"a directory remains": {files{"d/e": directory, "d/f": "f"}, files{"d": "d"}, "d d/e", "d/f"},
		"a file remains":      {files{"d": unstored}, files{"d/f": "f"}, "d d/f", ""},
	} {
		var patch strings.Builder
		omitted, err := WritePatch(&patch, f.Store, f.changes(t, c.before, c.after), isEnv)
		var shown []string
		for line := range strings.Lines(patch.String()) {
			if strings.HasPrefix(line, "diff --git ") {
				shown = append(shown, strings.Fields(line)[3][2:])
			}
		}
		if err != nil || strings.Join(omitted, " ") != c.omitted || strings.Join(shown, " ") != c.shown ||
			strings.Contains(patch.String(), "SECRET") {
			t.Errorf("%s: omitted %q, error %v, patch\n%s", name, omitted, err, patch.String())
		}
	}
}

func TestStat(t *testing.T) {
	f := newFixture(t)
	var out strings.Builder
	before := files{"a": "1\n2\n", "from": "moved", "gone": directory, "run": "x"}
	after := files{
		"a": "1\n3\n4\n", "to": "moved", "\x1b[2J": "\x00", ".env": "x\n", "é": directory, "run": executable + "x",
	}
	check(t, WriteStat(&out, f.Store, f.changes(t, before, after), isEnv))
	want := ` "\x1b[2J"  | Bin 0 -> 1 bytes
 .env       | hidden
 a          | 3 ++-
 gone/      | deleted empty directory
 run        | mode 644 => 755
 from => to | 0
 é/         | new empty directory
 7 files changed, 2 insertions(+), 1 deletion(-)
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestSummarise(t *testing.T) {
	changes := newFixture(t).changes(t,
		files{".husky/gone": "x", ".envrc": "x", "was-file": "x"},
		files{
			".envrc": "y", "was-file/f": "x", "empty": directory,
			"d/.git/HEAD": "x", "d/.git/hooks/a": "x", "d/.vscode": link + "x",
			".github/workflows/ci.yml": "x", ".github/CODEOWNERS": "x", ".claude/Settings.local.json": "x",
		})
	got := Summarise(changes)
	want := []string{".claude/Settings.local.json", ".envrc", ".github/workflows/ci.yml", "d/.git", "d/.vscode"}
	if got.Added != 8 || got.Changed != 1 || got.Deleted != 2 || !slices.Equal(got.Executed, want) ||
		len(Files(changes)) != 11 {
		t.Errorf("got %+v for %q", got, Files(changes))
	}
}
