package orchestrator

import (
	"context"
	"errors"
)

// Replay runs the replies recorded in Options.Replay, those of subagents too, against real containers. It asks no
// model. It returns the recorded answer, and an error if a result differs from the recorded one.
func (r *Run) Replay(ctx context.Context) (answer string, err error) {
	if r.from.replayed == nil {
		return "", optionsError(errors.New("the run has no recording"))
	}
	if r.from.replayed.Map != nil {
		return "", optionsError(errors.New("a map cannot be replayed; record one of its tasks with `nestbox run`"))
	}
	ctx, done := r.call(ctx)
	defer done(&err)
	return r.chat.Replay(ctx, r.from.replayed)
}
