package undo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Apply merges the changes of a review, or of a private subagent, into the user's workspace, in a run of its own.
func (r *Record) Apply(ctx context.Context, agent string, show func(journal.Event)) error {
	kept, base, tree, err := r.keptBy(agent)
	if err != nil {
		return err
	}
	w, err := locate.Find(r.Start.Workspace)
	if err != nil {
		return err
	}
	protected := slices.Concat(kept.Protected, workspace.Relative(w.Root, w.Git))
	changes, err := r.store.Diff(base, tree)
	if err != nil {
		return err
	}
	own := &ownRun{of: r, kind: journal.KindApply, changes: changes, skip: protected, show: show}
	return own.run(ctx, w, workspace.MergeJob(r.store, base, tree, protected,
		func(ours snapshot.Hash) ([]snapshot.Change, error) {
			return workspace.Merge(r.store, base, ours, tree, protected)
		}))
}

func explainConflict(err error) error {
	conflict, ok := errors.AsType[*workspace.ConflictError](err)
	if !ok {
		return err
	}
	return ConflictError("the changes conflict with the workspace, or touch a protected file:\n  " +
		strings.Join(conflict.Paths, "\n  ") +
		"\nNothing was applied. `nestbox diff` prints them, for `git apply --reject`")
}
