package conversation

import (
	"context"
	"fmt"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/run"
)

// Replay is Chat.Replay with the user's own commands, undos and rewinds.
func (c *Conversation) Replay(ctx context.Context, recording *transcript.Run) (string, error) {
	return c.chat.Replay(ctx, recording, func(action *transcript.Action) (*journal.Difference, error) {
		if action.Shell != nil {
			return c.replayShell(ctx, recording.ScriptIn(action.Shell, c.host.Location.Root), action.End)
		}
		return nil, c.replayRevert(ctx, action.Revert)
	})
}

// replayShell has the command rated like a model's, since a recording may come from anywhere.
func (c *Conversation) replayShell(
	ctx context.Context, script string, recorded *journal.CommandEnd,
) (*journal.Difference, error) {
	spec := container.Spec{Script: script, Timeout: c.chat.Supervisor.Executor.Limits.MaxTimeout}
	stopped := recorded == nil || recorded.Error != ""
	if recorded != nil && stopped {
		took := transcript.TimeGiven(recorded)
		if spec.Timeout <= 0 || took < spec.Timeout {
			spec.Timeout = took
		}
	}
	_, outcome, err := c.shell(ctx, run.Command{Origin: run.FromModel, Spec: spec})
	if err != nil || stopped || outcome.Refused == "" && outcome.ExitCode == recorded.ExitCode {
		return nil, err
	}
	difference := &journal.Difference{
		What:     "the user's command " + script,
		Recorded: fmt.Sprint("exit code ", recorded.ExitCode), Got: fmt.Sprint("exit code ", outcome.ExitCode),
	}
	if outcome.Refused != "" {
		difference.Got = "refused: " + outcome.Refused
	}
	return difference, nil
}

// replayRevert can take back only the turns that the replay has played.
func (c *Conversation) replayRevert(ctx context.Context, recorded *journal.Revert) error {
	t, err := c.Timeline()
	if err != nil {
		return err
	}
	if recorded.Back > len(t.Turns) {
		c.warn("the recorded run took back turns of the run that it resumed, which the replay cannot")
	}
	if len(t.Turns) == 0 || recorded.Back < 1 {
		return nil
	}
	event := &journal.Revert{Turn: max(len(t.Turns)-recorded.Back, 0) + 1, Rewind: recorded.Rewind}
	_, err = c.revert(ctx, t, event, len(recorded.Left) > 0)
	return err
}
