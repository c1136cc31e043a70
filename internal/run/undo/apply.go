package undo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Apply merges the changes of a review, or of a private subagent, into the user's workspace, in a run of its own.
func (r *Record) Apply(ctx context.Context, agent string, show func(journal.Event)) error {
	merge, own, w, err := r.prepareApply(agent)
	if err != nil {
		return err
	}
	own.show = show
	err = own.run(ctx, w, merge.Job())
	if len(merge.Aside) > 0 && show != nil && (err == nil || errors.Is(err, ErrNothing)) {
		// It stays in this run's change set, so it needs no record of its own.
		head := journal.Header{Run: r.Start.Run, Agent: agentOrRoot(agent)}
		show(&journal.Aside{Header: head, Count: len(merge.Aside), Paths: diff.Files(merge.Aside)})
	}
	return err
}

func (r *Record) prepareApply(agent string) (*workspace.Merge, *ownRun, *locate.Workspace, error) {
	kept, base, tree, err := r.keptBy(agent)
	if err != nil {
		return nil, nil, nil, err
	}
	w, err := locate.Find(r.Start.Workspace)
	if err != nil {
		return nil, nil, nil, err
	}
	protected := slices.Concat(kept.Protected, workspace.Relative(w.Root, w.Git))
	changes, err := r.store.Diff(base, tree)
	merge := &workspace.Merge{
		Store: r.store, Base: base, Tree: tree, Protected: protected, Rules: r.ignoreRules(r.store),
	}
	return merge, &ownRun{of: r, kind: journal.KindApply, changes: changes, skip: protected}, w, err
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
