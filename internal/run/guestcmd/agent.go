package guestcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

const agentUsage = `usage: agent [--private | --read-only] TASK [-]

Starts a subagent, waits for it, and prints its final answer.
  -            add stdin to the task; without it, stdin is not read
  --private    it works on its own copy of the workspace, which is merged if it succeeds (a conflict exits with 4)
  --read-only  the subagent can change nothing
`

var errHelp = errors.New("help")

// Agent is the `agent` command. It returns the exit code.
func Agent(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	spawn, err := parseAgent(args, stdin)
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
		if err := os.WriteFile(answer.PatchPath, answer.Patch, 0o644); err == nil {
			answer.Error += "; its changes are kept as a patch in " + answer.PatchPath
		} else {
			answer.Error += "; cannot write the patch of its changes: " + err.Error()
		}
	}
	if answer.Error != "" {
		_, _ = fmt.Fprintf(stderr, "agent: %s\n", answer.Error)
	}
	return answer.Code
}

func parseAgent(args []string, stdin io.Reader) (spawn rpc.Spawn, err error) {
	var words []string
	var piped []byte
	readStdin, options := false, true
	for _, arg := range args {
		switch {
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
		case arg == "--help" || arg == "-h":
			return spawn, errHelp
		default:
			return spawn, fmt.Errorf("unknown option %s", arg)
		}
	}
	if spawn.Private && spawn.ReadOnly {
		return spawn, errors.New("give --private or --read-only, not both")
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
