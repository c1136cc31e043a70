package orchestrator

import (
	"context"
	"errors"
)

// Replay runs the replies recorded in Options.Replay, those of subagents too, against real containers. It asks no
// model. It returns the recorded answer, and an error if a result differs from the recorded one. A map
// has no answer: replay it with Map to get its results.
func (r *Run) Replay(ctx context.Context) (answer string, err error) {
	if r.from.replayed == nil {
		return "", optionsError(errors.New("the run has no recording"))
	}
	if r.from.replayed.Map != nil {
		return "", r.Map(ctx, Fanout{}, func(TaskResult) error { return nil })
	}
	ctx, done := r.call(ctx)
	defer done(&err)
	answer, err = r.conversation.Replay(ctx, r.from.replayed)
	r.noteCheck(err)
	return answer, err
}
