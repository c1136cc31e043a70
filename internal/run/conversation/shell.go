package conversation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/output"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// Shell runs a command of the user's where the model's commands run, as a turn of its own. It returns what the command
// printed, which the model gets too.
func (c *Conversation) Shell(ctx context.Context, script string) (printed string, code int, err error) {
	if strings.TrimSpace(script) == "" {
		return "", 0, run.WithKind(run.ErrOptions, errors.New("there is no command to run"))
	}
	if len(script) > prompt.MaxTask || strings.Contains(script, "\x00") {
		return "", 0, run.WithKind(run.ErrOptions,
			fmt.Errorf("a command may have %d MiB and no NUL; put it in a script", prompt.MaxTask>>20))
	}
	printed, outcome, err := c.shell(ctx, run.Command{
		Origin: run.FromPrompt,
		Spec:   container.Spec{Script: script, Timeout: c.chat.Supervisor.Executor.Limits.MaxTimeout},
	})
	return printed, outcome.ExitCode, err
}

func (c *Conversation) shell(
	ctx context.Context, command run.Command,
) (printed string, outcome run.Outcome, err error) {
	defer c.refresh()
	c.beginCounting()
	s, root, script := c.chat.Supervisor, c.chat.Root, command.Spec.Script
	err = c.chat.Do(ctx, func() (err error) {
		c.log.Record(journal.Root, &journal.Shell{
			Command: script, Step: root.Loop.BeginOutsideStep(), Commit: root.ReviewedCommit(),
		})
		root.Agent.Task = truncate.Beginning(s.Redactor.String(script))
		capture := output.NewCapture(s.Redactor)
		command.Spec.Stdout = capture
		defer c.tellDir(root.Agent.Shell.Dir)
		outcome, err = s.Executor.Run(ctx, root.Agent, command)
		c.log.Notice(journal.Root, outcome.Notes()...)
		printed = capture.End(!outcome.OutputCut).Text
		ending := fmt.Sprintf("It ended with exit code %d", outcome.ExitCode)
		if err != nil {
			ending = "It was stopped before its end"
		}
		c.chat.Tell(&journal.Note{Output: printed, Text: fmt.Sprintf(
			"[The user has run this command in your sandbox. %s.]\n$ %s\n%s\n[End of its output.]",
			ending, script, strings.TrimRight(printed, "\n"))})
		return err
	})
	return printed, outcome, err
}
