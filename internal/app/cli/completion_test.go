package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/app/completion"
)

func TestEveryCommandHasExamples(t *testing.T) {
	app := newApp(nil)
	for _, command := range app.VisibleCommands() {
		_, examples, _ := strings.Cut(command.Description, "Example")
		if command.Usage == "" || !strings.Contains(examples, "nestbox "+command.Name) {
			t.Errorf("the help of %s lacks a summary, or an example of the command", command.Name)
		}
		for line := range strings.Lines(examples) {
			_, args, found := strings.Cut(line, "nestbox "+command.Name+" ")
			if !found {
				continue
			}
			args, _, _ = strings.Cut(args, " | ")
			if _, _, err := arrange(app, append([]string{command.Name}, strings.Fields(args)...)); err != nil {
				t.Errorf("the example %q is refused: %v", line, err)
			}
		}
	}
}

func TestChoicesComeFromTheHelp(t *testing.T) {
	program := describeApp(newApp(nil))
	for place, want := range map[string]completion.Choices{
		"run --approve":    {Words: []string{"none", "low", "medium", "high"}},
		"run --profile":    {Words: []string{"dev", "test", "prod"}},
		"run --log-level":  {Words: []string{"error", "warn", "info"}},
		"map --format":     {Words: []string{"lines", "jsonl", "csv"}},
		"run --allow-host": {},
		"run --trace":      {Words: []string{"full"}},
		"run --network":    {Words: []string{"none", "open"}},
		"run --max-risk":   {Words: []string{"low", "medium", "high"}},
		"run --api":        {Words: []string{"chat", "responses", "messages"}},
		"run --mount":      {Files: true},
		"run --replay":     {Files: true, Runs: true},
		"undo -C":          {Dirs: true},
		"config":           {Words: []string{"trust", "untrust", ":files"}},
		"exec":             {Program: true},
		"map":              {Files: true},
		"report":           {Files: true, Runs: true},
	} {
		name, flag, _ := strings.Cut(place, " ")
		at := slices.IndexFunc(program.Commands, func(c completion.Command) bool { return c.Name == name })
		command := program.Commands[at]
		got := command.Arguments
		if flag != "" {
			named, _ := takeFlags(command.Flags, []string{flag})
			got = named[0].Value
		}
		if !slices.Equal(got.Sources(), want.Sources()) {
			t.Errorf("%s offers %q, want %q", place, got.Sources(), want.Sources())
		}
	}
}

func TestManPageExplainsEveryFlag(t *testing.T) {
	program := describeApp(newApp(nil))
	var page strings.Builder
	if err := completion.Write(&page, "man", program); err != nil {
		t.Fatal(err)
	}
	text := strings.NewReplacer(`\-`, "-", `\fB`, "", `\fI`, "", `\fR`, "").Replace(page.String())
	wanted := []string{"--trace[=full]\n", "(repeatable)\n"}
	for _, command := range program.Commands {
		for _, flag := range command.Flags {
			wanted = append(wanted, ".TP\n"+strings.Join(flag.Names, ", "))
		}
	}
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
