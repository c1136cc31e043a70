package ignore

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newDir returns an empty directory, and gives the test a user who has no settings.
func newDir(t *testing.T) string {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(os.Getenv("HOME"), ".gitconfig"))
	dir, err := locate.Resolve(t.TempDir())
	must(t, err)
	return dir
}

func sh(t *testing.T, dir, script, stdin string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

// rulesOf returns a workspace's rules as a later command gets them: from their stored form.
func rulesOf(t *testing.T, dir string) *Rules {
	t.Helper()
	w, err := locate.Find(dir)
	must(t, err)
	rules, err := Decode(Read(w, UserSettings(w)).Encode())
	must(t, err)
	return rules
}

func TestRules(t *testing.T) {
	const commit = "git -c user.name=n -c user.email=e commit -qm all"
	const tracked = `echo '*.o' >.gitignore; mkdir lib; touch a.o lib/name-1.o lib/name-2.o; git add -f .;`
	for name, c := range map[string]struct{ script, workspace, ignored, others string }{
		"no repository":          {`printf '*.o\nbuild/\n' >.gitignore`, "", "a.o new/a.o build/ build/a", "a.c build"},
		"no rules":               {``, "", "__pycache__/ a/__pycache__/a.pyc", "a.pyc .gitignore"},
		"a cache that is wanted": {`echo '!__pycache__' >.gitignore`, "", "", "__pycache__/a.pyc"},
		"nested files": {
			`mkdir a b; printf '*.o\n/b\n' >.gitignore; echo '!k.o' | tee a/.gitignore >b/.gitignore`, "",
			"k.o a/x.o b/k.o", "a/k.o a/b",
		},
		"written on Windows": {`printf '\357\273\277a\r\nb/ \r\n' >.gitignore`, "", "a b/", "b"},
		"a link":             {`echo a >list; ln -s list .gitignore`, "", "", "a"},
		"the repository's own": {
			`git init -q; printf 'a\nb' >.git/info/exclude; echo '!b' >.gitignore`, "", "a", "b",
		},
		"the user's default": {
			`git init -q; mkdir -p ~/.config/git; printf 'a\nb' >~/.config/git/ignore; echo '!b' >.git/info/exclude`,
			"", "a", "b",
		},
		"the user's setting": {
			`echo a >~/real; ln -s real ~/list; git config --global core.excludesFile '~/list'`, "", "a", "b",
		},
		"no case":         {`git init -q; git config core.ignoreCase true; echo '*.o' >.gitignore`, "", "A.O", "a.c"},
		"tracked":         {`git init -q;` + tracked, "", "b.o lib/b.o", "a.o lib/name-2.o"},
		"SHA-256":         {`git init -q --object-format=sha256;` + tracked, "", "b.o", "a.o lib/name-2.o"},
		"index version 4": {`git init -q;` + tracked + `git update-index --index-version 4`, "", "b.o", "lib/name-2.o"},
		"a split index":   {`git init -q;` + tracked + `git update-index --split-index`, "", "b.o", "lib/name-2.o"},
		"intent to add":   {`git init -q;` + tracked + `touch 0.o; git add -fN 0.o`, "", "b.o", "0.o lib/name-2.o"},
		"tracked in an ignored directory": {
			`git init -q; echo out >.gitignore; mkdir out; touch out/keep; git add -f .`, "", "out/a", "out/ out/keep",
		},
		"a linked worktree": {
			`git init -q main; cd main;` + tracked + commit + `; echo x >.git/info/exclude; git worktree add -q ../w`,
			"w", "x b.o", "a.o",
		},
		"a nested repository": {
			`git init -q; printf '*.c\nvendor\n' >.gitignore; git init -q vendor/x; cd vendor/x;` + tracked,
			"", "a.c vendor/a vendor/x/b.o", "b.o vendor/x/ vendor/x/a.c vendor/x/a.o",
		},
		"part of a repository": {
			`git init -q;` + tracked + `echo /lib/x >>.gitignore`, "lib", "b.o x", "name-1.o lib/x",
		},
		"an ignored part of a repository": {
			`git init -q; echo '*' >.gitignore; mkdir w; echo a >w/.gitignore`, "w", "a", "b",
		},
		"a name that is not UTF-8": {`printf 'caf\351\n' >.gitignore`, "", "caf\xe9", "caf\xe8"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newDir(t)
			sh(t, dir, c.script, "")
			rules := rulesOf(t, filepath.Join(dir, c.workspace))
			for want, paths := range map[bool]string{true: c.ignored, false: c.others} {
				for path := range strings.FieldsSeq(paths) {
					if got := rules.Ignored(strings.CutSuffix(path, "/")); got != want {
						t.Errorf("%q is ignored: %v", path, got)
					}
				}
			}
		})
	}
}

func TestRulesAgreeWithGit(t *testing.T) {
	names := []string{"a", "b", "ab", "a.o", "c1", "D", "a b", "b ", "#c", "!a", "[a]", "*", "é", "-"}
	globs := []string{
		"a", "b", "ab", "*", "**", "***", "*.o", "a*", "*b*", "?", "??", "a?o", "[ab]", "[!a]", "[^a-c]*", "[]a]",
		"c[[:digit:]]", "[[:upper:][:punct:]]", "[[:no:]]", "[a", `\#c`, "#c", `\!a`, `\[a]`, `\*`, `b\ `, "a b", `a\`,
		"é", "d", "[a-]", "[b-a]", `[\-]`,
	}
	for seed := range uint64(8) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), newDir(t)
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		ignoreFile := func(path string) {
			var text strings.Builder
			for range random.IntN(5) {
				text.WriteString(pick("", "", "!") + pick("", "", "/") + pick(globs...))
				for range max(random.IntN(5)-2, 0) {
					text.WriteString("/" + pick(pick(globs...), "**"))
				}
				text.WriteString(pick("", "", "/") + pick("\n", "\n", "  \n", "\r\n"))
			}
			must(t, os.WriteFile(path, []byte(text.String()), 0o644))
		}
		sh(t, dir, "git init -q; git config core.ignoreCase false", "")
		var paths []string
		isDir := map[string]bool{}
		var fill func(below string, depth int)
		fill = func(below string, depth int) {
			must(t, os.MkdirAll(filepath.Join(dir, below), 0o755))
			ignoreFile(filepath.Join(dir, below, ".gitignore"))
			for _, name := range names {
				path := below + "/" + name
				paths, isDir[path] = append(paths, path), depth > 0 && random.IntN(5) == 0
				if isDir[path] {
					fill(path, depth-1)
				}
			}
		}
		for i := range 8 {
			fill(fmt.Sprint("top", i), 2)
		}
		ignoreFile(filepath.Join(dir, ".git/info/exclude"))

		listed := sh(t, dir, "git check-ignore --no-index -z --stdin || test $? = 1", strings.Join(paths, "\x00"))
		want, rules := strings.Split(listed, "\x00"), rulesOf(t, dir)
		for _, path := range paths {
			if got := rules.Ignored(path, isDir[path]); got != slices.Contains(want, path) {
				t.Fatalf("seed %d: %q is ignored: %v; git says: %s", seed, path, got,
					sh(t, dir, "git check-ignore --no-index -vn --stdin || true", path))
			}
		}
	}
}

func TestAPatternFullOfStarsEnds(t *testing.T) {
	patterns := new(Patterns).Add("", strings.Repeat("**/", 60)+strings.Repeat("*a", 60)+"b*/c")
	if patterns.Match(strings.Repeat(strings.Repeat("a", 200)+"/", 15)+"c", false) {
		t.Error("the pattern matches")
	}
}

func TestDamagedRulesAreRefused(t *testing.T) {
	for _, text := range []string{"", "nestbox ignore rules 2\n", header + "dir \"a\n", header + "other \"\" \"\"\n"} {
		if _, err := Decode([]byte(text)); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}
