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
		"run --mount":      {Files: true},
		"run --replay":     {Files: true, Runs: true},
		"undo -C":          {Dirs: true},
		"config":           {Words: []string{"trust", "untrust"}},
		"exec":             {Program: true},
		"map":              {Files: true},
		"report":           {Files: true, Runs: true},
	} {
		name, flag, _ := strings.Cut(place, " ")
		command := program.Commands[slices.IndexFunc(program.Commands, func(c completion.Command) bool { return c.Name == name })]
		got := command.Arguments
		if flag != "" {
			got = command.Flags[slices.IndexFunc(command.Flags, func(f completion.Flag) bool { return f.Names[0] == flag })].Value
		}
		if !slices.Equal(got.Sources(), want.Sources()) {
			t.Errorf("%s offers %q, want %q", place, got.Sources(), want.Sources())
		}
	}
}
