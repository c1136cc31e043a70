package cli

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/base/suggest"
)

// orRunTask ends the message for words that may have been meant as a task.
const orRunTask = "For a task, write `nestbox run TASK`"

// arrange rewrites the arguments as COMMAND FLAG… -- ARGUMENT…, the only order that urfave/cli reads, and returns
// the command's name. Words that begin with no command are a task for `run`, and --help becomes the command `help`.
func arrange(app *cli.App, args []string) (name string, arranged []string, err error) {
	names, everyFlag := []string{}, slices.Clone(app.Flags)
	for _, command := range app.Commands {
		names, everyFlag = append(names, command.Name), append(everyFlag, command.Flags...)
	}
	line, splitErr := splitArgs(args, everyFlag)
	if name, err = line.takeCommand(names); err != nil {
		return "", nil, usageError(err)
	}
	if splitErr != nil {
		return name, nil, usageError(splitErr)
	}
	if name == "help" {
		if len(line.words) > 0 && !slices.Contains(names, line.words[0]) {
			err := fmt.Errorf("there is no command %q; `nestbox help` lists them. %s", line.words[0], orRunTask)
			return name, nil, usageError(err)
		}
		return name, append([]string{name}, line.words...), nil
	}

	allowed := rootFlags(app)
	if name != "" {
		allowed, arranged = app.Command(name).Flags, []string{name}
	}
	for _, flag := range line.flags {
		if flag.name == "help" || flag.name == "h" {
			return name, strings.Fields("help " + name), nil
		}
		if findFlag(allowed, flag.name) == nil {
			return name, nil, usageError(unknownFlag(flag.name, name, allowed))
		}
		arranged = append(arranged, flag.text)
	}
	return name, slices.Concat(arranged, []string{"--"}, line.words, line.literal), nil
}

// commandLine is the arguments, sorted by what they are.
type commandLine struct {
	flags []flagArg
	words []string
	// literal is all after "--", or from the program of `exec`, `with` or `check` on.
	literal []string
}

// flagArg is a flag with its value, as one argument.
type flagArg struct{ name, text string }

// takeCommand removes the command's name from the words and returns it, or "" for a conversation.
func (l *commandLine) takeCommand(names []string) (string, error) {
	if len(l.words) == 0 {
		if len(l.literal) > 0 || slices.ContainsFunc(l.flags, func(f flagArg) bool { return f.name == "replay" }) {
			return "run", nil
		}
		return "", nil
	}
	first, hasMore := l.words[0], len(l.words) > 1
	if first == "init" && hasMore && !isDir(l.words[1]) {
		// It takes no arguments, and tasks begin with it.
		return "run", nil
	}
	if slices.Contains(names, first) {
		l.words = l.words[1:]
		return first, nil
	}
	if hasMore {
		// These are a letter away from words that begin tasks, such as "unit", "wish" and "app".
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return name == "init" || name == "with" || name == "acp"
		})
	}
	if meant := suggest.Closest(first, names); meant != "" {
		return "", fmt.Errorf("there is no command %q. Did you mean `nestbox %s`? %s", first, meant, orRunTask)
	}
	return "run", nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// splitArgs sorts the arguments. With an error it returns those before the faulty one.
func splitArgs(args []string, known []cli.Flag) (line commandLine, err error) {
	for len(args) > 0 {
		switch {
		case args[0] == "--":
			line.literal = args[1:]
			return line, nil
		case len(line.words) > 0 && line.words[0] == "resume" && isBarePick(args):
			line.flags, args = append(line.flags, flagArg{pickRunFlag, "--" + pickRunFlag}), args[1:]
		case isFlag(args[0]):
			var flag flagArg
			if flag, args, err = cutFlag(args, known); err != nil {
				return line, err
			}
			line.flags = append(line.flags, flag)
		case slices.Equal(line.words, []string{"exec"}),
			slices.Equal(line.words, []string{"with"}),
			slices.Equal(line.words, []string{"check"}) && beginsBareCommand(args):
			line.literal = args
			return line, nil
		default:
			line.words, args = append(line.words, args[0]), args[1:]
		}
	}
	return line, nil
}

// isFlag is false for a quoted task that starts with a dash.
func isFlag(arg string) bool {
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return strings.HasPrefix(arg, "-") && name != "" && !strings.ContainsAny(name, " \n")
}

// cutFlag returns the flag that args starts with, joined to its value, and the arguments after it.
func cutFlag(args []string, known []cli.Flag) (_ flagArg, rest []string, err error) {
	arg, rest := args[0], args[1:]
	name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	flag := findFlag(known, name)
	switch {
	case name == "trace" && !hasValue:
		arg += "=true"
	case flag == nil && arg[1] != '-' && takesValue(findFlag(known, name[:1])):
		// As in -j4.
		name, arg = name[:1], arg[:2]+"="+arg[2:]
	case takesValue(flag) && !hasValue:
		if len(rest) == 0 || rest[0] == "--" {
			return flagArg{}, nil, fmt.Errorf("%s needs a value", arg)
		}
		arg, rest = arg+"="+rest[0], rest[1:]
	case flag != nil && !takesValue(flag) && hasValue:
		if _, err := strconv.ParseBool(value); err != nil {
			return flagArg{}, nil, fmt.Errorf("--%s %q: write true or false", name, value)
		}
	}
	return flagArg{name, arg}, rest, nil
}

// beginsBareCommand reports whether args are an unquoted program with its own arguments, and not one quoted COMMAND
// that flags of `check` follow. The shell has removed the quotes around a single word, so the next argument decides.
func beginsBareCommand(args []string) bool {
	if len(args) == 1 || args[0] == "-" || strings.ContainsAny(args[0], " \t\n") {
		return false
	}
	next, _, _ := strings.Cut(args[1], "=")
	return next != "--json" && next != "--uid"
}

func takesValue(flag cli.Flag) bool {
	documented, ok := flag.(cli.DocGenerationFlag)
	return ok && documented.TakesValue()
}

func unknownFlag(name, command string, allowed []cli.Flag) error {
	var names []string
	for _, flag := range allowed {
		if long := flag.Names()[0]; len(long) > 1 {
			names = append(names, long)
		}
	}
	command = strings.TrimSpace("nestbox " + command)
	hint := "`" + command + " --help` lists the flags"
	if closest := suggest.Closest(name, names); closest != "" {
		hint = "did you mean --" + closest + "?"
	}
	return fmt.Errorf("`%s` has no flag %s; %s", command, dashed(name), hint)
}

func noArguments(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(fmt.Errorf("`nestbox %s` takes no arguments. %s", c.Command.Name, orRunTask))
	}
	return nil
}
