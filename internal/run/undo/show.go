package undo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// UsageError is a request that this run cannot meet.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// ConflictError says that nothing was changed, and why.
type ConflictError string

func (e ConflictError) Error() string { return string(e) }

// keptBy returns the change set of a private subagent or, for an empty id, of a review.
func (r *Record) keptBy(agent string) (kept *journal.Changes, base, tree snapshot.Hash, err error) {
	kept = r.kept[cmp.Or(agent, journal.Root)]
	if kept == nil {
		what := fmt.Sprintf("run %s has kept no changes for review", r.Start.Run)
		if agent != "" {
			what = fmt.Sprintf("run %s has no changes of a private subagent %s", r.Start.Run, agent)
		}
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(r.kept)), func(id string) bool { return id == journal.Root })
		if len(ids) > 0 {
			what += "; --agent takes " + truncate.List(ids)
		}
		return nil, base, tree, UsageError(what)
	}
	if base, err = snapshot.ParseHash(kept.Base); err == nil {
		tree, err = snapshot.ParseHash(kept.Tree)
	}
	return kept, base, tree, err
}

// Keeps reports whether changes of the root's are kept aside: by a review, or because they could not come back from an
// engine's copy.
func (r *Record) Keeps() bool { return r.Start.Policy.Review || r.kept[journal.Root] != nil }

func (r *Record) checkRecorded() error {
	if r.Start.Policy.NoUndo && !r.Start.Policy.ReadOnly && !r.Start.Policy.Review {
		return UsageError(fmt.Sprintf("run %s had --no-undo, so its changes are not on record", r.Start.Run))
	}
	return nil
}

// Show writes the changes of the run, or of one of its private subagents, as a patch or as statistics. It returns
// the paths that a patch cannot hold or must not show.
func (r *Record) Show(ctx context.Context, w io.Writer, agent string, stat bool) (omitted []string, err error) {
	changes, err := r.shown(ctx, agent)
	if err != nil {
		return nil, err
	}
	// A masked file is known by its content too, since a command can move it.
	secret, hidden := map[snapshot.Hash]bool{}, map[string]bool{}
	for _, s := range r.snapshots {
		for _, path := range s.Masked {
			if entry, _ := r.store.Lookup(pointOf(s).tree, path); entry.Size > 0 {
				secret[entry.Hash] = true
			}
		}
	}
	masked := r.everMasked()
	for _, c := range changes {
		holdsIt := func(dir string) bool { return strings.HasPrefix(c.Path, dir+"/") }
		hidden[c.Path] = secret[c.Before.Hash] || secret[c.After.Hash] || slices.ContainsFunc(masked, holdsIt)
	}
	hide := func(path string) bool { return hidden[path] }
	if stat {
		return nil, diff.WriteStat(w, r.store, changes, hide)
	}
	return diff.WritePatch(w, r.store, changes, hide)
}

func (r *Record) shown(ctx context.Context, agent string) ([]snapshot.Change, error) {
	if agent != "" || r.Keeps() {
		_, base, tree, err := r.keptBy(agent)
		if err != nil {
			return nil, err
		}
		return r.store.Diff(base, tree)
	}
	if err := r.checkRecorded(); err != nil {
		return nil, err
	}
	p, err := r.changesAfter(ctx, 0, true)
	return p.changes, err
}
