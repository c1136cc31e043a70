package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/nestbox/nestbox/internal/app/completion"
)

// listedFlags returns the first name of each flag that has a row in a help text.
func listedFlags(text string) []string {
	var names []string
	for _, match := range regexp.MustCompile(`(?m)^  (--?[A-Za-z][a-z-]*)`).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestRunHelpLeadsWithTenFlags(t *testing.T) {
	help := helpText(newApp(nil), "run", 80)
	before, after, _ := strings.Cut(help, "\nCommon flags:\n")
	common, rest, _ := strings.Cut(after, "\n\n")
	want := []string{
		"--model", "-C", "--allow-host", "--read-only", "--review",
		"--image", "--approve", "--max-tokens", "--timeout", "--json",
	}
	if len(listedFlags(before)) > 0 || !slices.Equal(listedFlags(common), want) {
		t.Errorf("the help does not lead with %q:\n%s", want, help)
	}
	for heading, flag := range map[string]string{"Model": "--base-url", "Network": "--deny-host", "Secrets": "--mask"} {
		_, group, _ := strings.Cut(rest, "\n"+heading+":\n")
		group, _, _ = strings.Cut(group, "\n\n")
		if !slices.Contains(listedFlags(group), flag) {
			t.Errorf("%s is not under %s:\n%s", flag, heading, help)
		}
	}
	if !strings.Contains(help, "\n  --trace[=full]  ") {
		t.Errorf("the help does not show that the value of --trace is optional:\n%s", help)
	}
}

func TestHelpListsEveryFlagOnceAndTheCommonOnesFirst(t *testing.T) {
	app := newApp(nil)
	for _, command := range describeApp(app).Commands {
		listed, common := listedFlags(helpText(app, command.Name, 80)), commonFlags(command.Name)
		var want []string
		for _, flag := range command.Flags {
			want = append(want, flag.Names[0])
		}
		if !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("the help of %s lists %q, want %q", command.Name, listed, want)
		}
		if len(common) > 10 || len(common) == 0 && len(listed) > 10 {
			t.Errorf("%s has %d flags, and %d common ones", command.Name, len(listed), len(common))
		}
		if !slices.Equal(listed[:len(common)], common) {
			t.Errorf("the help of %s starts with %q, want %q", command.Name, listed[:len(common)], common)
		}
	}
}

func TestAppHelpListsEveryCommand(t *testing.T) {
	app := newApp(nil)
	help := helpText(app, "", 80)
	for _, command := range app.Commands {
		if !strings.Contains(help, "\n  "+command.Name+"  ") {
			t.Errorf("the help lacks the command %s", command.Name)
		}
	}
	if want := append(commonFlags("run"), "--version", "--help"); !slices.Equal(listedFlags(help), want) {
		t.Errorf("the help lists %q, want %q", listedFlags(help), want)
	}
}

func TestHelpFitsAndLosesNoWord(t *testing.T) {
	app := newApp(nil)
	program := describeApp(app)
	clutter := regexp.MustCompile("\\[ -| =full|`|[ \t]\n|\n\n\n")
	for _, command := range append(program.Commands, program.Root) {
		for width := 80; width <= 100; width++ {
			help := helpText(app, command.Name, width)
			for line := range strings.SplitSeq(help, "\n") {
				if utf8.RuneCountInString(line) > width {
					t.Fatalf("a line of the help of %q is over %d columns:\n%s", command.Name, width, line)
				}
			}
			if found := clutter.FindString(help); found != "" {
				t.Fatalf("the help of %q has %q:\n%s", command.Name, found, help)
			}
			texts := []string{command.Summary, command.Description}
			if command.Name != "" {
				for _, flag := range command.Flags {
					texts = append(texts, flag.Usage+" "+flag.Note())
				}
			}
			for _, text := range texts {
				if !strings.Contains(oneLine(help), oneLine(text)) {
					t.Fatalf("at %d columns the help of %q lacks %q", width, command.Name, text)
				}
			}
		}
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestHelpPageLayout(t *testing.T) {
	page := &helpPage{width: 30}
	page.prose("One two three four\nfive six seven eight.\n\nExample:\n  keep   these spaces")
	page.table("Empty", nil)
	page.table("Flags", flagRows([]completion.Flag{
		{Names: []string{"--jobs", "-j"}, Placeholder: "N", Usage: "how many at once", Default: "2"},
		{Names: []string{"--a-very-long-name"}, Placeholder: "SOMETHING", Usage: "x", Repeatable: true},
	}))
	const want = `One two three four five six
seven eight.

Example:
  keep   these spaces

Flags:
  --jobs, -j N  how many at
                once
                (default: 2)
  --a-very-long-name SOMETHING
                x (repeatable)
`
	if page.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", page, want)
	}
}
