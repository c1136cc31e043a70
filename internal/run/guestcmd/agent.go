package guestcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/base/number"
	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

const agentUsage = `usage: agent [OPTION]... TASK [-]

Starts a subagent, waits for it, and prints its final answer.
  -                  add stdin to the task; without it, stdin is not read
  --private          it works on its own copy of the workspace, which is merged if it succeeds (a conflict exits with 4)
  --no-merge         as --private, but its changes come back as a patch, and your files stay as they are
  --read-only        it can change nothing
  --no-network       it can reach no host
  --allow-host HOST  it can reach only these of the hosts that you can (repeatable)
  --max-tokens N     it stops, with exit code 3, when it and its own subagents have used N tokens
  --until COMMAND    its result must pass this check, which runs on a copy of its files; else the exit code is 5
  --until-tries N    it may answer N times (3), and gets the check's output after each failure
  --until-timeout D  the check may take this long, as in 90s, within the time limit of a command
  --protect GLOB     it cannot change, add or remove the paths that match (repeatable)
  --attempts N       N private subagents try the task, and one that passes --until is merged
  --pick WHICH       first (to pass; the default) or smallest (change)
  --schema FILE      its answer must fit this JSON Schema, and is printed as JSON alone
`

var errHelp = errors.New("help")

// Agent is the `agent` command. It returns the exit code.
func Agent(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	spawn, err := ParseAgent(args, stdin)
	if errors.Is(err, errHelp) {
		_, _ = io.WriteString(stdout, agentUsage)
		return 0
	} else if err != nil {
		_, _ = fmt.Fprintf(stderr, "agent: %v\n%s", err, agentUsage)
		return 2
	}
	answer := rpc.CallHost(spawn)
	if answer.Text != "" {
		// One write, so that the answers of parallel subagents do not mix.
		if _, err := io.WriteString(stdout, strings.TrimSuffix(answer.Text, "\n")+"\n"); err != nil {
			answer = rpc.Answer{Code: 1, Error: err.Error()}
		}
	}
	if len(answer.Patch) > 0 {
		note := "its changes are kept as a patch in " + answer.PatchPath
		if err := os.WriteFile(answer.PatchPath, answer.Patch, 0o644); err != nil {
			note, answer.Code = "cannot write the patch of its changes: "+err.Error(), cmp.Or(answer.Code, 1)
		}
		answer.Error = strings.TrimPrefix(answer.Error+"; "+note, "; ")
	}
	if answer.Error != "" {
		_, _ = fmt.Fprintf(stderr, "agent: %s\n", answer.Error)
	}
	return answer.Code
}

// valuedOptions holds, for each option that takes a value, what puts the value in spawn.
func valuedOptions(spawn *rpc.Spawn) map[string]func(value string) error {
	return map[string]func(string) error{
		"--allow-host": func(value string) error {
			spawn.AllowHosts = append(spawn.AllowHosts, value)
			return nil
		},
		"--max-tokens":  count(&spawn.MaxTokens),
		"--until":       text(&spawn.Check.Until),
		"--until-tries": count(&spawn.Check.Tries),
		"--attempts":    count(&spawn.Check.Attempts),
		"--pick":        text(&spawn.Check.Pick),
		"--until-timeout": func(value string) (err error) {
			spawn.Check.Timeout, err = clock.ParseLimit(value)
			return err
		},
		"--schema": func(value string) (err error) {
			spawn.Check.Schema, err = readSchema(value)
			return err
		},
		"--protect": func(value string) error {
			spawn.Check.Protect = append(spawn.Check.Protect, value)
			return nil
		},
	}
}

// readSchema leaves it to the host to judge the text, and to refuse one that is past its own, lower limit.
func readSchema(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, 1<<20))
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err == nil && text == "" {
		err = errors.New(path + " is empty")
	}
	return text, err
}

// text refuses a second value, since dropping the first of two checks would let an unchecked result pass.
func text(to *string) func(string) error {
	return func(value string) error {
		switch {
		case *to != "":
			return errors.New("give it only once")
		case value == "":
			return errors.New("it is empty")
		}
		*to = value
		return nil
	}
}

func count(to *int) func(string) error {
	return func(value string) (err error) {
		*to, err = number.ParseCount(value, 1)
		return err
	}
}

// ParseAgent returns the request that the arguments of `agent` stand for.
func ParseAgent(args []string, stdin io.Reader) (spawn rpc.Spawn, err error) {
	var words []string
	var piped []byte
	readStdin, options := false, true
	valued := valuedOptions(&spawn)
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		name, value, attached := strings.Cut(arg, "=")
		switch set := valued[name]; {
		case options && set != nil:
			if !attached && len(args) == 0 {
				return spawn, fmt.Errorf("%s needs a value", name)
			} else if !attached {
				value, args = args[0], args[1:]
			}
			if err := set(value); err != nil {
				return spawn, fmt.Errorf("%s: %w", name, err)
			}
		case arg == "-":
			readStdin = true
		case !options || !strings.HasPrefix(arg, "-") || strings.ContainsAny(arg, " \n"):
			words = append(words, arg)
		case arg == "--":
			options = false
		case arg == "--read-only":
			spawn.ReadOnly = true
		case arg == "--private":
			spawn.Private = true
		case arg == "--no-merge":
			spawn.NoMerge = true
		case arg == "--no-network":
			spawn.NoNetwork = true
		case arg == "--help" || arg == "-h":
			return spawn, errHelp
		default:
			return spawn, fmt.Errorf("unknown option %s", arg)
		}
	}
	if spawn.Private && spawn.ReadOnly {
		return spawn, errors.New("give --private or --read-only, not both")
	}
	if spawn.NoMerge && spawn.ReadOnly {
		return spawn, errors.New("give --no-merge or --read-only, not both")
	}
	if readStdin {
		if piped, err = prompt.ReadInput(stdin); err != nil {
			return spawn, err
		}
	}
	if spawn.Task, err = prompt.JoinTask(strings.Join(words, " "), piped); err != nil {
		return spawn, err
	}
	// A directory that is gone leaves the subagent at the workspace's root.
	dir, _ := os.Getwd()
	spawn.Dir, spawn.Env = protocol.Raw(dir), protocol.Convert[protocol.Raw](os.Environ())
	return spawn, nil
}
