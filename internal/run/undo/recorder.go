// Package undo records what a run does to the user's workspace. Later it shows those changes, takes them back, or
// applies the ones that the run kept aside.
package undo

import (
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

	recordedAny bool
	// start is the snapshot that the current turn's changes are counted from. It is nil between turns.
	start *point
}

// point is a snapshot with its masked paths.
type point struct {
	tree   snapshot.Hash
	masked []string
}

// Mark takes a snapshot and records it. One at the end also records the changes since the start.
func (r *Recorder) Mark(ctx context.Context, at string, step int) error {
	began := time.Now().UTC()
	tree, err := r.Dir.Read(ctx)
	if err != nil {
		return err
	}
	return r.mark(point{tree, r.Masked()}, &journal.Snapshot{At: at, Step: step, Began: began})
}

func (r *Recorder) mark(now point, event *journal.Snapshot) error {
	event.Tree, event.Masked = now.tree.String(), now.masked
	if !r.recordedAny {
		r.recordedAny = true
		event.Skipped, event.LeftOut, event.Beside = r.Dir.Skipped(), r.Dir.LeftOut(), r.Beside
	}
	// The tree is on disk before the record that names it.
	if err := r.Store.Sync(); err != nil {
		return err
	}
	if err := r.Record(event); err != nil || event.At == journal.AtStep {
		return err
	}
	if event.At == journal.AtStart {
		r.start = &now
		return nil
	}
	start := *r.start
	r.start = nil
	changes, err := between(r.Store, start, now)
	if err != nil {
		return err
	}
	return r.Record(Describe(journal.FateMade, start.tree, now.tree, changes))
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
