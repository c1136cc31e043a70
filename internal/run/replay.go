package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/run/verify"
)

// Replay has the recorded replies, those of subagents too, take the model's place for each of the recording's turns. It
// returns the last answer, and an error if a result differs from the recorded one. other does again what the user did
// between those turns, and may find a difference too.
func (c *Chat) Replay(
	ctx context.Context, recording *transcript.Run, other func(*transcript.Action) (*journal.Difference, error),
) (answer string, err error) {
	whole := replayer{log: c.Supervisor.Log, differences: new(atomic.Int64)}
	for _, action := range recording.Actions {
		turn := action.Turn
		if turn == nil {
			var difference *journal.Difference
			if difference, err = other(action); err != nil {
				break
			}
			if difference != nil {
				whole.record(c.Root.Agent, difference)
			}
			continue
		}
		player := recording.Play(turn, c.Root.Agent.Workspace.Host.Location.Root)
		c.Root.Loop.model = whole.model(player)
		check, dir := player.Check()
		c.Check, c.CheckDir = verify.FromRecord(check), dir
		if err := c.Check.Validate(); err != nil {
			return "", WithKind(ErrOptions, fmt.Errorf("the recording's check cannot be used: %w", err))
		}
		if err := c.Supervisor.Log.Images().Share(recording.Images, turn.UserImages()); err != nil {
			return "", err
		}
		answer, err = c.Send(ctx, func() (Input, error) {
			return Input{Text: player.Task(), Images: turn.Images, Additions: player.Additions()}, nil
		})
		// A conversation went on after a turn that was stopped.
		_, stopped := errors.AsType[*transcript.EndError](err)
		if err != nil && !stopped && !errors.Is(err, ErrUnverified) {
			break
		}
	}
	if end, stopped := errors.AsType[*transcript.EndError](err); stopped && end.Recorded != nil {
		err = fmt.Errorf("the recording ends without an answer, since the recorded run stopped here (%w)", err)
	}
	return answer, cmp.Or(err, whole.err())
}

// replayer records where one agent's results differ from its part of a recording.
type replayer struct {
	player *transcript.Player
	log    *journal.Writer
	// differences counts, for all agents, those that fail the replay.
	differences *atomic.Int64
}

// model returns the model of another agent of the same replay.
func (r replayer) model(player *transcript.Player) Model {
	r.player = player
	return Model{Model: player, replay: &r}
}

// err returns an error if any agent's results have differed.
func (r replayer) err() error {
	if count := r.differences.Load(); count > 0 {
		return fmt.Errorf("the replay differs from the recording in %d of its results and subagents", count)
	}
	return nil
}

func (r *replayer) record(a *Agent, differences ...*journal.Difference) {
	// What a lost worker has cut short is done again.
	if len(differences) > 0 && a.seat != nil && a.seat.Check(a.seat.Context()) != nil && a.seat.Lost().Err() != nil {
		return
	}
	for _, difference := range differences {
		if !difference.Reordered {
			r.differences.Add(1)
		}
		r.log.Record(a.ID, difference)
	}
}

// compare does nothing outside a replay, where r is nil.
func (r *replayer) compare(a *Agent, result *journal.ToolResult) {
	if r != nil {
		r.record(a, r.player.Compare(result.Call, result.Text)...)
		r.record(a, r.player.CompareImages(result.Call, result.Images)...)
	}
}

// cutShort is the player's CutShort, and false outside a replay.
func (r *replayer) cutShort(call string) (limit time.Duration, cut bool) {
	if r == nil {
		return 0, false
	}
	return r.player.CutShort(call)
}

// subagent returns the model of the recorded subagent that has that task.
func (r *replayer) subagent(parent *Agent, t Task) Model {
	player, recorded := r.player.Subagent(t.call, t.Prompt, t.occurrence)
	if recorded != t.Prompt {
		r.record(parent, &journal.Difference{
			Call: t.call, What: "a subagent's task", Recorded: recorded, Got: t.Prompt,
		})
	}
	return r.model(player)
}

// outOfBudget reports whether a subagent failed for a budget, today's or in the recording.
func outOfBudget(err error) bool {
	if end, ok := errors.AsType[*transcript.EndError](err); ok && end.Recorded != nil {
		return end.Recorded.Status == journal.StatusBudget
	}
	return errors.Is(err, ErrBudget)
}
