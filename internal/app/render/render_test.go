package render

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil {
		panic("rapid's flags have changed")
	}
	m.Run()
}

var colour = Theme{Colour: true}

func TestMarkdownIsLaidOut(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"# Title\n\nSome **bold** and `code`.", "Title\n\nSome bold and code."},
		{"one two three four five six seven eight nine", "one two three four five six\nseven eight nine"},
		{"kept\r\napart", "kept\napart"},
		{"Steps:\n- one two three four five six seven\n  - inner",
			"Steps:\n\n• one two three four five six\n  seven\n  • inner"},
		{"9. nine\n9. ten", "9. nine\n10. ten"},
		{"> quoted\n>\n> again", "│ quoted\n│\n│ again"},
		{"```make\nall:\n\tcc **not bold** one two three four\n```", "all:\n\tcc **not bold** one two three four"},
		{"[docs](https://a.example/b)", "docs (https://a.example/b)"},
		{"see https://a.example/a-very-long-path-to-copy", "see\nhttps://a.example/a-very-long-path-to-copy"},
		{"a Vec<String> &amp; <b>", "a Vec<String> & <b>"},
		{"__init__.py, 2*3*4, ~a~", "__init__.py, 2*3*4, ~a~"},
		{"| 名前 | n |\n|---|--:|\n| a | 10 |", "名前   n\n────  ──\na     10"},
		{"| k | v |\n|-|-|\n| a | one two three four five six seven |",
			"k  v\n─  ───────────────────────────\na  one two three four five six\n   seven"},
	} {
		if got := ansi.Strip(strings.Join(colour.Markdown(c.text, 30), "\n")); got != c.want {
			t.Errorf("%q is shown as\n%s\nwant\n%s", c.text, got, c.want)
		}
	}
}

func TestAStyleGoesOnAfterAWrap(t *testing.T) {
	got := colour.Markdown("**first second third**", 12)
	if want := []string{"\x1b[1mfirst second\x1b[m", "\x1b[1mthird\x1b[m"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWithoutColourTheMarksStay(t *testing.T) {
	const text = "## Title\n\nRun `make`, **not** ~~this~~."
	if got := strings.Join(Theme{}.Markdown(text, 80), "\n"); got != text {
		t.Errorf("got %q", got)
	}
}

func TestDiffTellsHeadersFromLines(t *testing.T) {
	got := colour.Diff("diff --git a/q b/q\n--- a/q\n+++ b/q\n@@ -1 +1 @@\n--- comment\n+new\r\n same\n")
	want := []string{
		"\x1b[1mdiff --git a/q b/q\x1b[m", "\x1b[1m--- a/q\x1b[m", "\x1b[1m+++ b/q\x1b[m", "\x1b[36m@@ -1 +1 @@\x1b[m",
		"\x1b[31m--- comment\x1b[m", "\x1b[32m+new\x1b[m", " same",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestNoTextDrivesTheTerminal(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\x1b[2J", "\x1b]52;c;eA==\a", "\x9b", "\u009b", "\r", "\u202e", "&#27;[2J", "&#x9b;", "&#10;",
		"\n", "\n\n", " ",
		"**", "_", "`", "```", "```diff\n", "# ", "> ", "- ", "1. ", "[", "](", ")", "]: ", "<", ">", "http://", "|",
		"|-|-|\n", "~~", "\t", "word", "漢字",
	})
	own := regexp.MustCompile("\x1b\\[[0-9;]+m([^\x1b]*)\x1b\\[m")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "text"), "")
		lines := append(colour.Markdown(text, rapid.IntRange(0, 60).Draw(t, "width")), colour.Diff(text)...)
		for _, line := range lines {
			if strings.ContainsFunc(own.ReplaceAllString(line, "$1"), func(r rune) bool {
				return r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
			}) {
				t.Fatalf("%q gives the line %q", text, line)
			}
		}
	})
}
