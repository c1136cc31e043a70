package orchestrator

import (
	"context"

	"github.com/nestbox/nestbox/internal/run/prompt"
)

// Turn gives the root agent a task and returns its answer. A later Turn continues the conversation, also after
// one that was cancelled or failed, as long as Err is nil. In a resumed run, an empty task goes on with the old one.
func (r *Run) Turn(ctx context.Context, text string) (answer string, err error) {
	if r.root.Loop.OwnModel() == nil {
		return "", errNoModel
	}
	if err := prompt.CheckTask(text); err != nil && (text != "" || r.from.resumed == nil) {
		return "", optionsError(err)
	}
	ctx, done := r.call(ctx)
	defer done(&err)
	answer, err = r.chat.Turn(ctx, text)
	r.noteCheck(err)
	return answer, err
}
