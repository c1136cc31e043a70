package slash

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/orchestrator"
)

func TestParseTellsCommandsFromTasks(t *testing.T) {
	commands := append(builtIn(), Command{Name: "release-notes", Args: "[TEXT]"})
	for line, want := range map[string]string{
		"/help":                     "command help ",
		"/":                         "command help ",
		"/Until  go test ./... ":    "command until go test ./...",
		"/remember one\ntwo":        "command remember one\ntwo",
		"! make test":               "script make test",
		"/release-notes for v2":     "skill release-notes for v2",
		"/etc/hosts is wrong":       "task",
		"/tmp is full":              "task",
		"/main.go does not build":   "task",
		"// a pasted comment":       "task",
		"/* a pasted comment */":    "task",
		" /health returns 500":      "task",
		"why does /help fail?":      "task",
		"/hlep":                     "did you mean /help?",
		"/comp":                     "did you mean /compact?",
		"/relase-notes":             "did you mean /release-notes?",
		"/health returns 500":       "start it with a space",
		"/clear the cache in dist/": "/clear takes no arguments",
		"!":                         "write !COMMAND",
	} {
		in, err := parse(line, commands)
		got := "task"
		switch {
		case err != nil:
			got = err.Error()
		case in.Command != nil:
			got = "command " + in.Command.Name + " " + in.Args
		case in.Script != "":
			got = "script " + in.Script
		case in.Message.Skill != "":
			got = "skill " + in.Message.Skill + " " + in.Message.Text
		case in.Message.Text != line:
			got = "changed to " + in.Message.Text
		}
		if got != want && (err == nil || !strings.Contains(got, want)) {
			t.Errorf("%q is %q, want %q", line, got, want)
		}
	}
}

// A queued message is taken back as a line, and read again.
func TestLineIsTheReverseOfParse(t *testing.T) {
	commands := []Command{{Name: "review", Args: "[TEXT]"}}
	for _, m := range []orchestrator.Message{
		{Text: " /review is a route"}, {Skill: "review"}, {Skill: "review", Text: "@a.go", Paths: []string{"a.go"}},
	} {
		if in, err := parse(Line(m), commands); err != nil || !reflect.DeepEqual(in.Message, m) {
			t.Errorf("%+v comes back as %+v, %v", m, in.Message, err)
		}
	}
}

func TestMentions(t *testing.T) {
	for text, want := range map[string][]string{
		"@a.go and @src/b.go, then @a.go.":     {"a.go", "src/b.go"},
		`see @"my notes.txt" or @my\ plan.md?`: {"my notes.txt", "my plan.md"},
		"(as in @notes/x.md). And @. or @../y": {"notes/x.md", ".", "../y"},
		"看@图片.png，谢谢":                          {"图片.png"},
		"@app/(auth)/[id].tsx @.env":           {"app/(auth)/[id].tsx", ".env"},
		"me@example.com, go@v1.2, `@quoted`":   nil,
		"@@ -1 +1 @@\n@app.route(\"/\")\n@":    nil,
	} {
		if got := Mentions(text); !slices.Equal(got, want) {
			t.Errorf("%q names %q, want %q", text, got, want)
		}
	}
}

func TestFilesNamesAFewAndCountsAll(t *testing.T) {
	changes := orchestrator.Changes{Ignored: 2}
	for _, path := range strings.Fields("a b c d e f") {
		changes.Files = append(changes.Files, orchestrator.FileChange{Path: path, Added: 2, Deleted: 1})
	}
	if got, want := Files(changes), "6 files (+12 -6): a, b, c, d, 2 more, and 2 ignored files"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
