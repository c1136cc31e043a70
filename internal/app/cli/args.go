package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/base/suggest"
)

// arrange rewrites the arguments as COMMAND FLAG… -- ARGUMENT…, the only order that urfave/cli reads, and returns
// the command's name. Words that begin with no command are a task for `run`.
func arrange(app *cli.App, args []string) (name string, arranged []string, err error) {
	names, everyFlag := []string{"help"}, slices.Clone(app.Flags)
	for _, command := range app.Commands {
		names, everyFlag = append(names, command.Name), append(everyFlag, command.Flags...)
	}
	flags, words, literal, err := splitArgs(args, everyFlag)
	switch {
	case len(words) > 0 && slices.Contains(names, words[0]):
		name, words = words[0], words[1:]
	case len(words) > 0 && suggest.Closest(words[0], names) != "":
		return "", nil, usageError(fmt.Errorf("there is no command %q. Did you mean `nestbox %s`? For a task, write `nestbox run TASK`",
			words[0], suggest.Closest(words[0], names)))
	case len(words)+len(literal) > 0, slices.ContainsFunc(flags, func(f flagArg) bool { return f.name == "replay" }):
		name = "run"
	}
	if err != nil {
		return name, nil, usageError(err)
	}
	if name == "help" {
		if len(words) > 0 && !slices.Contains(names, words[0]) {
			return name, nil, usageError(fmt.Errorf("there is no command %q; `nestbox help` lists them. For a task, write `nestbox run TASK`", words[0]))
		}
		return name, append([]string{name}, words...), nil
	}

	allowed := append(slices.Clone(app.Flags), cli.VersionFlag)
	if name != "" {
		allowed, arranged = app.Command(name).Flags, []string{name}
	}
	for _, flag := range flags {
		if flag.name == "help" || flag.name == "h" {
			return name, append(arranged[:min(len(name), 1)], "--help"), nil
		}
		if findFlag(allowed, flag.name) == nil {
			return name, nil, usageError(unknownFlag(flag.name, name, allowed))
		}
		arranged = append(arranged, flag.text)
	}
	return name, slices.Concat(arranged, []string{"--"}, words, literal), nil
}

// flagArg is a flag with its value, as one argument.
type flagArg struct{ name, text string }

// splitArgs sorts the arguments into flags, words, and what is literal: all after "--", or from the program of
// `exec` or `check` on.
func splitArgs(args []string, known []cli.Flag) (flags []flagArg, words, literal []string, err error) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		isFlag := strings.HasPrefix(arg, "-") && name != "" && !strings.ContainsAny(name, " \n")
		switch {
		case arg == "--":
			return flags, words, args[i+1:], nil
		case isFlag && name == "trace" && !hasValue:
			// Its value is optional, which urfave/cli cannot express.
			arg, hasValue = arg+"=true", true
		case !isFlag && len(words) == 1 && words[0] == "exec":
			return flags, words, args[i:], nil
		case !isFlag && len(words) == 1 && words[0] == "check" && beginsBareCommand(args[i:]):
			return flags, words, args[i:], nil
		case !isFlag:
			words = append(words, arg)
			continue
		}
		flag := findFlag(known, name)
		if flag == nil && arg[1] != '-' && takesValue(findFlag(known, name[:1])) {
			// As in -j4.
			name, arg = name[:1], arg[:2]+"="+arg[2:]
		} else if takesValue(flag) && !hasValue {
			if i++; i == len(args) || args[i] == "--" {
				return flags, words, nil, fmt.Errorf("%s needs a value", arg)
			}
			arg += "=" + args[i]
		} else if _, err := strconv.ParseBool(value); flag != nil && !takesValue(flag) && hasValue && err != nil {
			return flags, words, nil, fmt.Errorf("--%s %q: write true or false", name, value)
		}
		flags = append(flags, flagArg{name, arg})
	}
	return flags, words, nil, nil
}

// beginsBareCommand tells a program with its arguments from a whole COMMAND, which flags of `check` may follow. The
// quotes around a single word are gone by now, so there the next argument decides.
func beginsBareCommand(args []string) bool {
	if len(args) == 1 || args[0] == "-" || strings.ContainsAny(args[0], " \t\n") {
		return false
	}
	next, _, _ := strings.Cut(args[1], "=")
	return next != "--json" && next != "--uid"
}

func findFlag(flags []cli.Flag, name string) cli.Flag {
	for _, flag := range flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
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
	return fmt.Errorf("`%s` has no flag %s%s; %s", command, "--"[:min(len(name), 2)], name, hint)
}
