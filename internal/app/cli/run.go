package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/verify"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "do one task and print the answer", ArgsUsage: "TASK",
		Flags: append(append(agentFlags(), checkFlags()...), attachFlag(), branchFlag(), replayFlag()),
		Description: `An agent works on the task in the workspace, which is your project's directory.
Its answer goes to stdout and its progress to stderr. Piped stdin is added to
the task. Set NESTBOX_API_KEY, or your provider's usual variable such as
OPENAI_API_KEY, to the model's API key.

Examples:
  nestbox run "make the failing test pass"
  nestbox run --until 'go test ./...' --protect '*_test.go' "fix the parser"
  nestbox run --branch fix/typos "fix the typos in docs/"
  git diff | nestbox run --read-only "review this change"
  nestbox run --attach mockup.png "make the page look like this"
  nestbox run --allow-host @npm "upgrade the dependencies"
  nestbox run --json --max-tokens 200k "list the TODOs" > events.jsonl
  nestbox run --replay events.jsonl`,
		Action: runAction,
	}
}

func runAction(c *cli.Context) error {
	if c.IsSet("replay") {
		return replay(c)
	}
	check, err := readCheck(c)
	if err == nil {
		err = asUsageError(verify.Check(check).Validate())
	}
	if err != nil {
		return err
	}
	cfg, options, err := agentOptions(c, "")
	if err != nil {
		return err
	}
	options.Check = check
	if options.Branch, err = readBranch(c); err != nil {
		return err
	}
	task, pictures, err := readTask(c)
	if err != nil {
		return err
	}
	return withSession(c.Context, options, progress(c, cfg), withPictures(pictures, func(s *session) error {
		return s.turn(c.Context, task)
	}))
}

func readTask(c *cli.Context) (string, []agent.Image, error) {
	input, pictures, err := readInput(c)
	if err != nil {
		return "", nil, err
	}
	// Many programs need "-" to read stdin, so people type it here too.
	words := slices.DeleteFunc(c.Args().Slice(), func(word string) bool { return word == "-" })
	text, err := prompt.JoinTask(strings.Join(words, " "), input)
	if err != nil {
		return "", nil, usageError(err)
	}
	return text, pictures, nil
}
