package risk

import (
	"strings"
	"testing"
)

// largeScripts are each as large as a command may be. Those that are mostly text must be rated, and those that are
// mostly syntax refused.
func largeScripts() (text, syntax map[string]string) {
	fill := func(before, unit, after string) string {
		return before + strings.Repeat(unit, (maxSize-len(before+after))/len(unit)) + after
	}
	return map[string]string{
			"here-document":          fill("cat > f <<'E'\n", "a b; $c | d\n", "E\n"),
			"expanded here-document": fill("cat > f <<E\n", strings.Repeat("some words ", 20)+"$HOME\n", "E\n"),
			"quoted":                 fill("printf %s '", "a b; $c\n", "' > f"),
			"double-quoted":          fill(`echo "`, "a b; \\$c\n", `" > f`),
			"one word":               fill("echo ", "a", ""),
			"path":                   fill("rm ", "a/", ""),
			"comments":               fill("", "#"+strings.Repeat(" word", 10)+"\n", "true"),
			"python":                 fill("python3 - <<'E'\n", "print(1)\n", "E\n"),
		}, map[string]string{
			"commands":           fill("", "a;", ""),
			"lines":              fill("", "rm a\n", ""),
			"words":              fill("echo ", "a ", ""),
			"block":              fill("{ ", "a;", "}"),
			"loop":               fill("while a; do if b; then ", "a;", "fi; done"),
			"substitution":       fill(`echo "$(`, "a;", `)"`),
			"parts":              fill("echo ", "$a", ""),
			"array":              fill("a=(", "b ", ")"),
			"variables in text":  fill("cat <<E\n", "$a", "\nE\n"),
			"after text":         fill("{ cat <<'E'\n"+strings.Repeat("text\n", 200_000)+"E\n", "a;", "}"),
			"handed to a shell":  fill("bash -c '", "a;", "'"),
			"a shell's document": fill("bash <<'E'\n", "a;", "\nE\n"),
		}
}

func BenchmarkRateLarge(b *testing.B) {
	text, syntax := largeScripts()
	for _, scripts := range []map[string]string{text, syntax} {
		for name, script := range scripts {
			b.Run(name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					Rules{}.Rate(script, Environment{UID: 1000, Dir: "/w", Sandbox: &Sandbox{}})
				}
			})
		}
	}
}

func TestLargeTextIsRatedAndLargeSyntaxIsRefused(t *testing.T) {
	text, syntax := largeScripts()
	for name, script := range text {
		if got := (Rules{}).Rate(script, user()); got.Unrated {
			t.Errorf("%s is refused: %s", name, got.Reasons)
		}
	}
	for _, script := range syntax {
		wantRefused(t, script, errParts)
	}
	wantRefused(t, strings.Repeat("#\n", maxSize/2), errComments)
	// The last line has three parts, and echo two.
	wantRated(t, "echo"+strings.Repeat(" a", maxParts-5))
	wantRefused(t, "echo"+strings.Repeat(" a", maxParts-1), errParts)
}

func TestTheSandboxIsAskedAboutFewPaths(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		want   Tier
	}{
		"a thousand":  {"rm -r" + strings.Repeat(" build/some/long/name/of/a/directory", 1000), Medium},
		"padded":      {"rm -r " + strings.Repeat("a/../", 10_000) + "build", Medium},
		"deep":        {"rm -r " + strings.Repeat("a/", 500_000), High},
		"many":        {"rm -r" + strings.Repeat(" "+strings.Repeat("a/", 1000), 1000), High},
		"a long list": {"rm -r " + strings.Repeat("a/", 1000) + "{" + strings.Repeat("a,", 500_000) + "}", High},
	} {
		asked := 0
		env := user()
		env.Sandbox = &Sandbox{AllUndoable: true, Loss: func(path string, _ bool) Loss {
			asked += len(path)
			return LosesNothing
		}}
		if got := (Rules{}).Rate(test.script, env); got.Tier != test.want || asked > maxAskedBytes {
			t.Errorf("%s is rated %v, want %v, after %d bytes of paths", name, got, test.want, asked)
		}
	}
}
