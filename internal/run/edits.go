package run

import (
	"context"

	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// editWatch tells a display what each of the root's steps has changed.
type editWatch struct {
	show func(calls []string, edits undo.Edits)
	// reviewed is what a review's copy held when it was last read. Only the queue of the checkpoints uses it.
	reviewed snapshot.Hash
}

// WatchEdits has show called with what each step has changed, and the ids of its calls. No command runs meanwhile.
func (r *Root) WatchEdits(show func(calls []string, edits undo.Edits)) {
	r.edits = &editWatch{show: show}
}

// showEdits shows what has changed since its last call, once the checkpoints under way are taken. It shows nothing
// unless a command of the root's has run.
func (r *Root) showEdits(ctx context.Context, commandRan bool) {
	if r.edits == nil {
		return
	}
	calls, review := r.Loop.lastCalls, r.Files.Review()
	r.checkpoints.Then(func(edits undo.Edits) {
		if review != nil {
			// The end of the turn reads the copy again, and reports what goes wrong.
			tree, err := review.Collect(ctx, func(string) {})
			if err != nil {
				return
			}
			if r.edits.reviewed != (snapshot.Hash{}) {
				edits, _ = undo.EditsBetween(review.Host.Store, r.edits.reviewed, tree)
			}
			r.edits.reviewed = tree
		}
		if commandRan && len(edits.Changes) > 0 {
			r.edits.show(calls, edits)
		}
	})
}
