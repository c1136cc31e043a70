package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/undo"
)

// Needed reports whether a run that is over has work waiting in its sandbox, or recovered changes to merge.
func Needed(state, id string) bool { return pending.Of(state, id) != nil || unmerged(state, id) != nil }

// unmerged returns the changes that were recovered from a remote engine's copy, if they still have to reach the
// workspace. Those of a review wait for the user, as do those of a run that was undone.
func unmerged(state, id string) *journal.Changes {
	changes, _ := journal.LastRecovered(journal.Path(state, id))
	if changes == nil || changes.Fate != journal.FateKept || undone(state, id) {
		return nil
	}
	if start := journal.StartOf(state, id); start == nil || start.Policy.Review {
		return nil
	}
	return changes
}

// undone reports whether the user has undone a run.
func undone(state, id string) bool {
	found, _ := journal.Last(state, func(start *journal.RunStart) bool {
		return start.Kind == journal.KindUndo && start.From == id
	})
	return found != nil
}

// Merge brings the changes that were recovered from a remote engine's copy into the workspace, as the run would have.
// That is an apply, which can be undone. If they conflict they stay kept, and the error is a run.ErrConflict.
func Merge(ctx context.Context, state, id string, log *journal.Writer) error {
	changes := unmerged(state, id)
	if changes == nil {
		return nil
	}
	record, err := undo.Load(state, id)
	if err != nil {
		return err
	}
	if err := record.Open(); err != nil {
		return err
	}
	defer record.Close()
	err = record.Apply(ctx, "", func(event journal.Event) {
		switch e := event.(type) {
		case *journal.Notice:
			log.Notice(journal.Root, e.Text)
		case *journal.Aside:
			log.Notice(journal.Root, fmt.Sprintf("ignored and in conflict, so set aside: %s (nestbox diff --aside %s)",
				truncate.List(e.Paths), id))
		}
	})
	_, conflict := errors.AsType[undo.ConflictError](err)
	switch {
	case conflict:
		changes.Fate = journal.FateConflict
		log.Record(journal.Root, changes)
		return run.WithKind(run.ErrConflict, fmt.Errorf("the recovered changes conflict with yours, so they are kept "+
			"aside; `nestbox diff %s` prints them, and `nestbox apply %[1]s` merges them "+
			"once yours are out of the way", id))
	case err != nil && !errors.Is(err, undo.ErrNothing):
		return err
	}
	changes.Fate = journal.FateMerged
	return log.Append(journal.Root, changes)
}

// MayMoveRefs reports whether all of a run's changes to files are in the workspace, so that its commits may follow.
func MayMoveRefs(state, id string) bool {
	changes, err := journal.LastRecovered(journal.Path(state, id))
	return err == nil && (changes == nil || changes.Fate == journal.FateMerged) && !undone(state, id)
}
