package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/completion"
)

// helpGroup is the heading of --help in the man page.
const helpGroup = "Help"

// describeApp derives the man page and what Tab offers from the help texts, so that a new command or flag needs no
// entry here.
func describeApp(app *cli.App) completion.Program {
	var names []string
	for _, command := range app.VisibleCommands() {
		names = append(names, command.Name)
	}
	program := completion.Program{Version: app.Version, Root: completion.Command{
		Summary: app.Usage, Synopsis: app.UsageText, Description: app.Description,
		Flags: describeFlags(rootFlags(app)), Arguments: completion.Choices{Words: names},
	}}
	for _, command := range app.VisibleCommands() {
		arguments := argumentChoices(command.ArgsUsage)
		if command.Name == "help" {
			arguments = program.Root.Arguments
		}
		program.Commands = append(program.Commands, completion.Command{
			Name: command.Name, Summary: command.Usage, Synopsis: "nestbox " + command.Name + " " + command.ArgsUsage,
			Description: command.Description, Flags: describeFlags(command.Flags), Arguments: arguments,
		})
	}
	return program
}

func describeFlags(flags []cli.Flag) []completion.Flag {
	var described []completion.Flag
	for _, flag := range flags {
		if documented, ok := flag.(cli.DocGenerationFlag); ok {
			described = append(described, describeFlag(documented))
		}
	}
	return append(described, completion.Flag{Names: []string{"--help", "-h"}, Usage: "show help", Group: helpGroup})
}

// describeFlag takes the placeholder from between the backquotes of the usage text.
func describeFlag(flag cli.DocGenerationFlag) completion.Flag {
	described := completion.Flag{Usage: strings.ReplaceAll(flag.GetUsage(), "`", "")}
	for _, name := range flag.Names() {
		described.Names = append(described.Names, dashed(name))
	}
	if grouped, ok := flag.(cli.CategorizableFlag); ok {
		described.Group = grouped.GetCategory()
	}
	if !flag.TakesValue() {
		return described
	}
	_, placeholder, _ := strings.Cut(flag.GetUsage(), "`")
	placeholder, _, _ = strings.Cut(placeholder, "`")
	described.Placeholder, described.Default = cmp.Or(placeholder, "VALUE"), strings.Trim(flag.GetDefaultText(), `"`)
	described.Value = placeholderChoices(placeholder)
	described.Value.Words = listedWords(described.Usage)
	_, described.Repeatable = flag.(*cli.StringSliceFlag)
	// These do not list their values after a colon.
	switch flag.Names()[0] {
	case "trace":
		described.Placeholder, described.Optional, described.Value.Words = "", "full", []string{"full"}
	case "image":
		described.Value.Words = []string{"host", "toolbox"}
	case "network":
		described.Value.Words = []string{"none", "open"}
	case "max-risk":
		described.Value.Words = []string{"low", "medium", "high"}
	}
	return described
}

// argumentChoices reads a synopsis such as "[RUN|FILE]" or "[trust | untrust]".
func argumentChoices(synopsis string) completion.Choices {
	choices := placeholderChoices(synopsis)
	choices.Words = slices.DeleteFunc(synopsisWords(synopsis), func(word string) bool { return !isLiteral(word) })
	return choices
}

func placeholderChoices(synopsis string) completion.Choices {
	has := func(word string) bool { return slices.Contains(synopsisWords(synopsis), word) }
	return completion.Choices{
		Files: has("FILE") || has("JOURNAL") || has("PATH") || has("SRC"),
		Dirs:  has("DIR"), Runs: has("RUN"), Program: has("COMMAND"),
	}
}

func synopsisWords(synopsis string) []string {
	return strings.FieldsFunc(synopsis, func(r rune) bool { return strings.ContainsRune(" []|", r) })
}

// listedWords returns the values of a usage text that ends like ": low, medium or high".
func listedWords(usage string) []string {
	_, list, _ := strings.Cut(usage, ": ")
	items := strings.Split(strings.ReplaceAll(list, " or ", ", "), ", ")
	if items = slices.DeleteFunc(items, func(item string) bool { return !isLiteral(item) }); len(items) < 2 {
		return nil
	}
	return items
}

// isLiteral reports whether a word is typed as it stands, unlike a placeholder, and needs no quotes in any shell.
func isLiteral(word string) bool {
	return word != "" && word[0] != '-' && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
