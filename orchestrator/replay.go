package orchestrator

import (
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

// Replay runs the replies recorded in Options.Replay, those of subagents too, against real containers. It asks no
// model. It returns the recorded answer, and an error if a result differs from the recorded one.
func (r *Run) Replay(ctx context.Context) (answer string, err error) {
	if r.replayed == nil {
		return "", optionsError(errors.New("the run has no recording"))
	}
	if r.replayed.Map != nil {
		return "", optionsError(errors.New("a map cannot be replayed; record one of its tasks with `nestbox run`"))
	}
	for _, turn := range r.replayed.Turns {
		r.root.player = r.replayed.Play(turn, r.workspace.Root)
		r.root.model = r.root.player
		answer, err = r.turn(ctx, r.root.player.Task())
		// A conversation went on after a turn that was stopped.
		if _, stopped := errors.AsType[*transcript.EndError](err); err != nil && !stopped {
			break
		}
	}
	if end, stopped := errors.AsType[*transcript.EndError](err); stopped && end.Recorded != nil {
		err = fmt.Errorf("the recording ends without an answer, since the recorded run stopped here (%w)", err)
	}
	if count := r.differences.Load(); count > 0 && err == nil {
		err = fmt.Errorf("the replay differs from the recording in %d of its results and subagents", count)
	}
	return answer, err
}

func (n *node) recordDifferences(differences ...*journal.Difference) {
	for _, difference := range differences {
		if !difference.Reordered {
			n.run.differences.Add(1)
		}
		n.run.record(n.id, difference)
	}
}

// replayChild gives a subagent its part of the recording.
func (n *node) replayChild(child *node, start *journal.AgentStart) {
	var recorded string
	child.player, recorded = n.player.Subagent(start.Call, start.Task, start.Occurrence)
	child.model = child.player
	if recorded != start.Task {
		n.recordDifferences(&journal.Difference{Call: start.Call, What: "a subagent's task", Recorded: recorded, Got: start.Task})
	}
}

// outOfBudget reports whether a subagent failed for a budget, today's or in the recording.
func outOfBudget(err error) bool {
	end, recorded := errors.AsType[*transcript.EndError](err)
	return errors.Is(err, ErrBudget) || recorded && end.Recorded != nil && end.Recorded.Status == journal.StatusBudget
}
