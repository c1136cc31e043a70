// Package undo records what a run does to the user's workspace. Later it shows those changes, takes them back, or
// applies the ones that the run kept aside.
package undo

import (
	"cmp"
	"context"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Recorder takes the snapshots of one run and puts them on record. Its methods are called one at a time.
type Recorder struct {
	Store *snapshot.Store
	Dir   *workspace.Dir
	// Beside comes from Announce.
	Beside []string
	// Masked returns the masked paths.
	Masked func() []string
	// Record appends to the journal.
	Record func(journal.Event) error

	// last is the last snapshot's tree, and zero before the first.
	last snapshot.Hash
	// start is what the current turn's changes are counted from. It is nil between turns.
	start *point
	// recent are the last two snapshots.
	recent [2]*journal.Snapshot
}

// point is a snapshot with its masked paths.
type point struct {
	tree   snapshot.Hash
	masked []string
}

// Mark takes a snapshot and records it. One at the end also records the changes since the start.
func (r *Recorder) Mark(ctx context.Context, at string, step int) error {
	event := &journal.Snapshot{At: at, Step: step, Began: time.Now().UTC()}
	// What a turn as a whole has changed never rests on a watcher.
	checkpoint, err := r.Dir.Checkpoint(ctx, at != journal.AtStep)
	if err != nil {
		return err
	}
	tree := checkpoint.Tree
	now := point{tree, r.Masked()}
	event.Tree, event.Masked = tree.String(), now.masked
	if r.last == (snapshot.Hash{}) {
		event.Skipped, event.LeftOut, event.Beside = r.Dir.Skipped(), r.Dir.LeftOut(), r.Beside
		event.Limit = cmp.Or(r.Dir.Limit(), -1)
		if len(event.LeftOut) > 0 {
			event.Inventory = checkpoint.Inventory.String()
		}
	}
	if at != journal.AtStart {
		if err := r.setAside(checkpoint, event); err != nil {
			return err
		}
	}
	// The trees are on disk before the record that names them.
	if err := r.Store.Sync(); err != nil {
		return err
	}
	if err := r.Record(event); err != nil {
		return err
	}
	r.last, r.recent = tree, [2]*journal.Snapshot{r.recent[1], event}
	switch at {
	case journal.AtStart:
		r.start = &now
	case journal.AtEnd:
		start := *r.start
		r.start = nil
		changes, err := between(r.Store, start, now)
		if err != nil {
			return err
		}
		return r.Record(Describe(journal.FateMade, start.tree, tree, changes))
	}
	return nil
}

// setAside takes the user's changes out of the turn's, and gives the event the last snapshot with them.
func (r *Recorder) setAside(checkpoint workspace.Checkpoint, event *journal.Snapshot) error {
	before := r.last
	add := func(changes []snapshot.Change) (name string, err error) {
		if len(changes) == 0 {
			return "", nil
		}
		all := func(snapshot.Change, snapshot.Entry) bool { return true }
		if r.start.tree, err = r.Store.Overlay(r.start.tree, changes, all); err == nil {
			before, err = r.Store.Overlay(before, changes, all)
		}
		return before.String(), err
	}
	var err error
	if event.Before, err = add(checkpoint.ByUser); err == nil {
		event.BeforeUnsure, err = add(checkpoint.LastByUser)
	}
	return err
}

// DescribeMoves returns the event that comes before git's refs move.
func DescribeMoves(moves []gitsync.Move) *journal.Refs {
	refs := &journal.Refs{}
	for _, move := range moves {
		refs.Moves = append(refs.Moves, journal.Move(move))
	}
	return refs
}

// Describe returns the event of a change set.
func Describe(fate string, base, tree snapshot.Hash, changes []snapshot.Change) *journal.Changes {
	summary := diff.Summarise(changes)
	return &journal.Changes{
		Fate: fate, Base: base.String(), Tree: tree.String(),
		Added: summary.Added, Changed: summary.Changed, Deleted: summary.Deleted, Executed: summary.Executed,
	}
}
