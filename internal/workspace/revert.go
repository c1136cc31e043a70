package workspace

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/mtime"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/txn"
)

// Revert describes the taking back of a run's own changes, while the run goes on.
type Revert struct {
	// Plan returns the tree that the workspace is to hold in place of now.
	Plan func(now snapshot.Hash) (snapshot.Hash, error)
	// Origin is the tree from before the changes, whose modification times count.
	Origin snapshot.Hash
	// Refs, if set, moves the user's refs, after a call of RecordMoves. A copy takes none.
	Refs        gitsync.Prepare
	RecordMoves func([]gitsync.Move) error
}

// Revert makes all of the plan's changes, or with a *ConflictError none, and returns them.
func (w *Workspace) Revert(ctx context.Context, r Revert) ([]snapshot.Change, error) {
	if _, isCopy := w.files.(volumeFiles); !isCopy {
		return w.Host.revert(ctx, r)
	}
	store := w.Host.Store
	now, err := w.files.Read(ctx)
	if err != nil {
		return nil, err
	}
	tree, err := r.Plan(now)
	if err != nil {
		return nil, err
	}
	store.SetTimes(tree, store.TimesOf(r.Origin))
	if _, err := w.Merge(ctx, now, tree); err != nil {
		return nil, err
	}
	return store.Diff(now, tree)
}

// revert does not pass for a command with the masks: a secret file that comes back must be masked again.
func (h *Host) revert(ctx context.Context, r Revert) (changes []snapshot.Change, err error) {
	var endWriting func()
	_, err = h.writes.Run(ctx, txn.Job{
		// The plan passes over what is taken back already, so a job that was cut off needs no second try.
		Name: "revert " + rand.Text(), Refs: r.Refs,
		Options: snapshot.ApplyOptions{Trusted: true, Protected: h.Dir.Skipped()},
		Read:    func(ctx context.Context, _ []snapshot.Change) (snapshot.Hash, error) { return h.Read(ctx) },
		Plan:    func(state txn.State) (snapshot.Hash, error) { return r.Plan(state.Now) },
		Times: func(now mtime.Version, changes []snapshot.Change) (mtime.Plan, error) {
			origin := cmp.Or(r.Origin, now.Tree)
			return mtime.Choose(h.Store, mtime.Write{
				Changes: changes, Target: now, Origin: mtime.VersionOf(h.Store, origin),
				Ignored: diff.IgnoredIn(h.Store, h.Rules(), origin, now.Tree),
			})
		},
		Record: func(intent txn.Intent) error {
			if len(intent.NewMoves) > 0 {
				if err := r.RecordMoves(intent.NewMoves); err != nil {
					return err
				}
			}
			changes, endWriting = intent.Changes, h.Dir.writingOnly(intent.Changes)
			return nil
		},
		Finish: func(txn.Result, error) error {
			endWriting()
			return nil
		},
	})
	return changes, err
}
