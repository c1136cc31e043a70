package workspace

import (
	"context"
	"maps"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/mtime"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// PreviewMerge returns the tree that Merge would leave now, or its *ConflictError. It changes no file. A fork of that
// tree gets the modification times that the merge would give, so that a build there sees what is stale.
func (w *Workspace) PreviewMerge(ctx context.Context, base, tree snapshot.Hash) (snapshot.Hash, error) {
	ours, err := w.Freeze(ctx)
	if err != nil || ours == base {
		return tree, err
	}
	store, now := w.Host.Store, mtime.Version{Tree: ours, Times: w.timesOf(ours)}
	m := &Merge{Store: store, Base: base, Tree: tree, Protected: w.Host.Protected(), Rules: w.Host.Rules()}
	changes, err := m.Changes(ours)
	if err != nil {
		return tree, err
	}
	merged, err := store.Edit(ours, changes)
	if err != nil {
		return tree, err
	}
	plan, err := m.times(now, changes, 0)
	if err != nil {
		return tree, err
	}
	dates := map[string]time.Time{}
	maps.Copy(dates, plan.Written)
	maps.Copy(dates, plan.Touched)
	times, err := store.EditTimes(now.Times, dates)
	store.SetTimes(merged, times)
	return merged, err
}
