package transcript

import (
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
)

// row holds the work on one of a map's tasks.
type row struct{ first, retry *Turn }

// addTask takes a task's record. turn is the work of its agent, or nil if an earlier run did that.
func (l *loader) addTask(e *journal.MapTask, turn *Turn) {
	l.Tasks[e.Index] = e
	work := l.rows[e.Index]
	switch {
	case turn == nil || work.first == turn:
	case work.first == nil:
		work.first = turn
	default:
		work.retry = turn
	}
	l.rows[e.Index] = work
}

// MoveMap readies the map for a replay in a workspace that may be elsewhere than the recorded one.
func (r *Run) MoveMap(workspace string) {
	r.moved = paths{r.Start.Workspace, workspace}
	r.prepareTasks()
}

// HasRow reports whether the work on a task is in the recording.
func (r *Run) HasRow(index int) bool { return r.rows[index].first != nil }

// PlayRow returns a Player of the root whose one subagent is the agent of a task, or of its retry. MoveMap comes first.
func (r *Run) PlayRow(index int, retry bool) *Player {
	turn := r.rows[index].first
	if retry {
		turn = r.rows[index].retry
	}
	return newPlayer(&Turn{own: Call{Subagents: slices.DeleteFunc([]*Turn{turn}, isNil)}}, r.moved)
}

func isNil(turn *Turn) bool { return turn == nil }

// RowEnd returns how a task ended, or nil if the recording does not have its work and its end.
func (r *Run) RowEnd(index int) *journal.Outcome {
	end := r.Tasks[index]
	if !r.HasRow(index) || !end.Final {
		return nil
	}
	return &journal.Outcome{Status: end.Status, Answer: r.moved.move(end.Answer)}
}
