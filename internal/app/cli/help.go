package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/nestbox/nestbox/internal/app/completion"
	"github.com/nestbox/nestbox/internal/app/config"
)

// commonFlags names the flags that a command's help starts with. The help of a command that is not here has one list
// of flags. The name "" is nestbox without a command.
func commonFlags(command string) []string {
	switch command {
	case "", "run":
		return strings.Fields(`--model -C --allow-host --read-only --review --image --approve --max-tokens --timeout
			--json`)
	case "resume":
		return strings.Fields("--model -C --allow-host --max-steps --max-tokens --json")
	case "ask":
		return strings.Fields("--dry-run --save --saved --approve --no-explain --model --timeout")
	case "with":
		return strings.Fields("--model -C --allow-host --max-cost --review --image")
	case "exec":
		return strings.Fields("--allow-host --read-only --image --mount --env --publish --memory --timeout")
	case "init":
		return strings.Fields("--test --print --trust --image -C")
	case "map":
		return strings.Fields("--template --parallel --exec --read-only --fail-fast --junit --model --max-tokens")
	case "mcp":
		return strings.Fields("-C --allow-host --read-only --image --approve --model")
	case "acp":
		return strings.Fields("--allow-host --read-only --image --approve --model")
	case "demo":
		return strings.Fields("--image --json")
	case "doctor":
		return strings.Fields("-C --image --model --provider --base-url")
	case "config":
		return strings.Fields("--json --config --profile -C")
	}
	return nil
}

func helpCommand() *cli.Command {
	return &cli.Command{
		Name: "help", Usage: "list the commands, or explain one", ArgsUsage: "[COMMAND]",
		Description: "Example:\n  nestbox help exec",
		Action: func(c *cli.Context) error {
			// A reader that leaves early, as head does, is no failure.
			_, _ = os.Stdout.WriteString(helpText(newApp(nil), c.Args().First(), helpWidth()))
			return nil
		},
	}
}

// helpWidth follows the terminal, within the range that reads well.
func helpWidth() int {
	columns, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || columns == 0 {
		return 80
	}
	return min(max(columns, 60), 100)
}

// helpText returns the help of the named command, or of the whole program if name is "".
func helpText(app *cli.App, name string, width int) string {
	page := &helpPage{width: width}
	if command := app.Command(name); command != nil {
		writeCommandHelp(page, command)
	} else {
		writeAppHelp(page, app)
	}
	return page.String()
}

// writeAppHelp leaves most flags to the help of run, which takes them all too.
func writeAppHelp(page *helpPage, app *cli.App) {
	page.prose(app.Name + ": " + app.Usage)
	page.prose("Usage:\n  " + strings.ReplaceAll(app.UsageText, "\n", "\n  "))
	page.prose(app.Description)
	var commands []helpRow
	for _, command := range app.VisibleCommands() {
		commands = append(commands, helpRow{command.Name, strings.Fields(command.Usage)})
	}
	page.table("Commands", commands)
	common, _ := takeFlags(describeFlags(rootFlags(app)), append(commonFlags(""), "--version", "--help"))
	page.table("Common flags", flagRows(common))
	page.prose(`More:
  nestbox run --help     all flags of a task or a conversation
  nestbox help COMMAND   a command's flags and examples`)
}

func writeCommandHelp(page *helpPage, command *cli.Command) {
	synopsis := "nestbox " + command.Name
	page.prose(synopsis + ": " + command.Usage)
	if len(command.Flags) > 0 {
		synopsis += " [flags]"
	}
	page.prose(strings.TrimSpace("Usage:\n  " + synopsis + " " + command.ArgsUsage))
	page.prose(command.Description)
	common, rest := takeFlags(describeFlags(command.Flags), commonFlags(command.Name))
	if len(common) == 0 {
		page.table("Flags", flagRows(rest))
		return
	}
	page.table("Common flags", flagRows(common))
	byGroup := map[string][]completion.Flag{}
	for _, flag := range rest {
		byGroup[flag.Group] = append(byGroup[flag.Group], flag)
	}
	// Ungrouped flags belong to this command or to few, so they come first.
	page.table("General", flagRows(append(byGroup[""], byGroup[helpGroup]...)))
	for _, group := range []config.Group{
		config.GroupAsk, groupCheck, config.GroupModel, config.GroupGateway, config.GroupSandbox, config.GroupSetup,
		config.GroupNetwork, config.GroupSecrets, config.GroupPolicy, config.GroupLimits, config.GroupBudget,
		config.GroupEngine, config.GroupLogging,
	} {
		page.table(string(group), flagRows(byGroup[string(group)]))
	}
}

// takeFlags returns the named flags in the order of their names, and the others.
func takeFlags(flags []completion.Flag, names []string) (named, rest []completion.Flag) {
	rest = slices.Clone(flags)
	for _, name := range names {
		if i := slices.IndexFunc(rest, func(f completion.Flag) bool { return f.Names[0] == name }); i >= 0 {
			named = append(named, rest[i])
			rest = slices.Delete(rest, i, i+1)
		}
	}
	return named, rest
}

func flagRows(flags []completion.Flag) []helpRow {
	var rows []helpRow
	for _, flag := range flags {
		label := strings.Join(flag.Names, ", ")
		if flag.Optional != "" {
			label += fmt.Sprintf("[=%s]", flag.Optional)
		}
		words := strings.Fields(flag.Usage + " " + flag.Note())
		// No line ends between this word and the value.
		if i := slices.Index(words, "(default:"); i >= 0 {
			words = slices.Replace(words, i, i+2, words[i]+" "+words[i+1])
		}
		rows = append(rows, helpRow{strings.TrimSpace(label + " " + flag.Placeholder), words})
	}
	return rows
}
