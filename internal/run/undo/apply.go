package undo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/locate"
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
	now, err := r.readWorkspace(ctx, protected)
	if err != nil {
		return err
	}
	// Only an apply that changes something becomes the workspace's last run.
	changes, err := workspace.Merge(r.store, base, now, tree, protected)
	if err != nil {
		return explainConflict(err)
	}
	if len(changes) == 0 {
		return ErrNothing
	}
	own := ownRun{of: r, kind: journal.KindApply, show: show, skip: protected}
	return own.do(ctx, func(func(journal.Event) error) error {
		return explainConflict(workspace.Write(r.store, w, changes, protected))
	})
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
