package run

import (
	"context"

	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// editWatch tells a display what each of the root's steps has changed.
type editWatch struct {
	show func(calls []string, edits undo.Edits)
	// reviewed is what a review's copy held when it was last read. The queue of the checkpoints guards it.
	reviewed snapshot.Hash
}

// WatchEdits has show called with what each step has changed, and the ids of its calls. No command runs meanwhile.
func (r *Root) WatchEdits(show func(calls []string, edits undo.Edits)) {
	r.edits = &editWatch{show: show}
}

// showEdits shows what the root's commands have changed since the last step, once the checkpoints under way are taken.
// A review's copy that takes long to read waits for the end of the turn.
func (r *Root) showEdits(ctx context.Context, atEnd bool) {
	if r.edits == nil {
		return
	}
	calls, review := r.Loop.lastCalls, r.Files.Review()
	r.checkpoints.Then(func(edits undo.Edits) {
		if review != nil && (atEnd || !review.Heavy()) {
			edits = r.edits.read(ctx, review)
		}
		if len(edits.Changes) > 0 {
			r.edits.show(calls, edits)
		}
	})
}

// beginEdits learns what the copy of a review holds, unless the last piece of work has left that behind.
func (r *Root) beginEdits(ctx context.Context) {
	review := r.Files.Review()
	if r.edits != nil && review != nil && (r.edits.reviewed == snapshot.Hash{} || r.branch != nil) {
		r.checkpoints.Then(func(undo.Edits) { r.edits.read(ctx, review) })
	}
}

// read reports nothing, since the end of the turn reads the copy again.
func (w *editWatch) read(ctx context.Context, review *workspace.Copy) (edits undo.Edits) {
	tree, err := review.Collect(ctx, func(string) {})
	if err != nil {
		return edits
	}
	if w.reviewed != (snapshot.Hash{}) {
		edits, _ = undo.EditsBetween(review.Host.Store, w.reviewed, tree)
	}
	w.reviewed = tree
	return edits
}
