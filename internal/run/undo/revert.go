package undo

import (
	"context"
	"errors"
	"slices"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// RevertOptions say how to take Work back.
type RevertOptions struct {
	// Force leaves what cannot be taken back safely as it is, and takes back the rest.
	Force bool
	// RecordMoves is called before git's refs move. Without it they stay, as they must for a copy.
	RecordMoves func([]gitsync.Move) error
}

// Reverted is what Revert has done.
type Reverted struct {
	Edits
	// Left are the files and refs that Force has left.
	Left []string
}

// Revert takes the work out of a workspace, and keeps what anyone else has done there since, also within a file. Where
// it cannot, it changes nothing and returns a ConflictError.
func (w *Work) Revert(ctx context.Context, in *workspace.Workspace, options RevertOptions) (Reverted, error) {
	done := Reverted{Edits: w.Edits()}
	var staleRefs []string
	job := workspace.Revert{RecordMoves: options.RecordMoves}
	if len(w.steps) > 0 {
		job.Origin = w.steps[0].trees[0]
	}
	if len(w.moves) > 0 && options.RecordMoves != nil {
		job.Refs = func() (gitsync.Update, error) {
			refs, err := prepareRefs(ctx, w.host.Location, w.moves)
			if err != nil {
				return nil, err
			}
			if staleRefs = refs.Stale(); len(staleRefs) > 0 {
				refs.Close()
				return &gitsync.Undo{}, nil
			}
			return refs, nil
		}
	}
	job.Plan = func(now snapshot.Hash) (snapshot.Hash, error) {
		tree, reasons, err := w.takeOut(now)
		if err != nil {
			return now, err
		}
		reasons["these have moved again in git since"] = staleRefs
		done.Left = nil
		for _, paths := range reasons {
			done.Left = sorted.Union(done.Left, paths)
		}
		if len(done.Left) > 0 && !options.Force {
			return now, ConflictError(listByReason(reasons) + "Nothing was taken back")
		}
		return tree, nil
	}
	var err error
	done.Changes, err = in.Revert(ctx, job)
	if conflict, ok := errors.AsType[*workspace.ConflictError](err); ok {
		const why = "these files are being written, are protected, or are over --snapshot-size"
		return done, ConflictError(listByReason(map[string][]string{why: conflict.Paths}) + "Nothing was taken back")
	}
	return done, err
}

// takeOut returns a tree without the work. The files that it leaves as they are come with the reason.
func (w *Work) takeOut(now snapshot.Hash) (_ snapshot.Hash, left map[string][]string, err error) {
	store, tree := w.host.Store, now
	left = map[string][]string{}
	all := func(snapshot.Change, snapshot.Entry) bool { return true }
	for _, s := range slices.Backward(w.steps) {
		before, err := store.Overlay(s.trees[1], snapshot.Reverse(s.Changes), all)
		if err != nil {
			return now, nil, err
		}
		ignored := diff.IgnoredIn(store, w.host.Rules(), s.trees[1], tree, before)
		merged, err := diff.Merge(store, s.trees[1], tree, before, ignored)
		if err != nil {
			return now, nil, err
		}
		const why = "these files have since been changed in the same places"
		tree, left[why] = merged.Tree, append(left[why], merged.Conflicts...)
	}
	back, err := store.Diff(now, tree)
	if err == nil {
		err = w.addDoubts(left, back)
	}
	if err != nil {
		return now, nil, err
	}
	// A file is taken back whole or not at all.
	stays := map[string]bool{}
	for _, paths := range left {
		for _, path := range paths {
			stays[path] = true
		}
	}
	tree, err = store.Overlay(now, back, func(c snapshot.Change, _ snapshot.Entry) bool { return !stays[c.Path] })
	return tree, left, err
}

// addDoubts adds the files whose changes may not be the run's, and those that may be the only copy of something.
func (w *Work) addDoubts(left map[string][]string, back []snapshot.Change) error {
	others := map[*Record][]*Record{}
	for _, s := range w.steps {
		if s.snapshots == nil {
			continue
		}
		if _, seen := others[s.of]; !seen {
			others[s.of] = s.of.otherWriters()
			if err := s.of.addOnlyCopies(left, back); err != nil {
				return err
			}
		}
		if why := doubtAbout(s.snapshots[0], s.snapshots[1], others[s.of]); why != "" {
			left[why] = append(left[why], diff.Files(s.Changes)...)
		}
	}
	return nil
}
