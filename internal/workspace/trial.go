package workspace

import (
	"context"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Trial returns a copy of a tree for one command whose changes nobody wants, and the function that discards it. The
// copy also shows what the workspace has and no tree can hold. name must be new to the run. alone says that no other
// command can write the user's directory meanwhile.
func (w *Workspace) Trial(
	ctx context.Context, name string, tree snapshot.Hash, alone bool,
) (_ *Workspace, discard func(), err error) {
	_, isCopy := w.files.(volumeFiles)
	trial, err := w.Fork(ctx, ForkOptions{Name: name, Base: tree, Tree: tree, ShowLeftOut: alone && !isCopy})
	if err != nil {
		return nil, nil, err
	}
	return trial.Workspace, func() {
		trial.Release()
		trial.DiscardGit()
		trial.Discard()
	}, nil
}
