package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// ErrNothing says that there is nothing to undo or apply.
var ErrNothing = errors.New("nothing to do")

// Options say how far to undo.
type Options struct {
	// To is the root's step whose end to go back to, and 0 for the start.
	To    int
	Force bool
	// Show gets the events of the undo's own run.
	Show func(journal.Event)
}

// Undo takes the run's changes back, in a run of its own, which can be undone in turn. Unless it is forced, it
// changes nothing where that could lose someone else's work.
func (r *Record) Undo(ctx context.Context, options Options) error {
	if journal.Live(journal.Path(r.state, r.Start.Run)) {
		return UsageError(fmt.Sprintf("run %s is still going; wait for it, or stop it", r.Start.Run))
	}
	if err := r.checkRecorded(); err != nil {
		return err
	}
	if !r.Ended {
		r.recoverGit()
	}
	if n := len(r.snapshots); n > 0 && !r.CutOff() && options.To > r.snapshots[n-1].Step {
		return UsageError(fmt.Sprintf("run %s has %d steps; give --to a lower one", r.Start.Run, r.snapshots[n-1].Step))
	}
	p, err := r.changesAfter(ctx, options.To, options.Force)
	if err != nil {
		return err
	}
	moves, staying := r.movesAfter(options.To)
	left := fmt.Sprintf("these files changed between turns, by a service or by you, and stay unless you run "+
		"`nestbox undo --force %s`: %s", r.Start.Run, truncate.List(slices.Compact(slices.Sorted(slices.Values(p.left)))))
	if nothing := len(p.changes)+len(moves) == 0; nothing && len(p.left) > 0 {
		return UsageError(left)
	} else if nothing {
		return ErrNothing
	}
	w, err := locate.Find(r.Start.Workspace)
	if err != nil {
		return err
	}
	var refs *gitsync.Undo
	if len(moves) > 0 {
		repo, err := gitsync.Open(w)
		if repo == nil {
			return fmt.Errorf("the run's git refs cannot be put back: %w",
				cmp.Or(err, errors.New("the repository is gone")))
		}
		if refs, err = repo.PrepareUndo(ctx, moves); err != nil {
			return err
		}
		defer refs.Close()
	}
	back, unfinished := snapshot.Reverse(p.changes), r.unfinishedUndo()
	if !options.Force {
		if err := r.checkSafe(p, back, refs, unfinished != nil); err != nil {
			return err
		}
	}
	own := ownRun{of: r, kind: journal.KindUndo, skip: r.skipped(), show: options.Show, continues: unfinished}
	return own.do(ctx, func(record func(journal.Event) error) error {
		apply := snapshot.ApplyOptions{
			UID: w.UID, GID: w.GID, Force: options.Force, Trusted: true, Protected: r.skipped(),
		}
		if err := r.store.Apply(w.Root, back, apply); err != nil {
			return err
		}
		if len(p.left) > 0 {
			_ = record(&journal.Notice{Text: left})
		}
		if staying {
			_ = record(&journal.Notice{
				Text: "git's refs and index moved at the end of that step's turn, and stay as they are",
			})
		}
		if refs == nil {
			return nil
		}
		if err := record(DescribeMoves(refs.Moves())); err != nil {
			return err
		}
		return refs.Commit()
	})
}

// recoverGit frees a repository that a killed run had locked, which it may have done before recording any move.
func (r *Record) recoverGit() {
	if w, err := locate.Find(r.Start.Workspace); err == nil {
		if repo, _ := gitsync.Open(w); repo != nil {
			repo.Recover()
		}
	}
}

// movesAfter returns the moves of the turns that began at or after a step, and says whether a turn that went on
// past that step made others.
func (r *Record) movesAfter(step int) (moves []gitsync.Move, staying bool) {
	for _, refs := range r.refs {
		if refs.from < step {
			staying = staying || refs.to > step
			continue
		}
		for _, move := range refs.Moves {
			moves = append(moves, gitsync.Move(move))
		}
	}
	return moves, staying
}

// unfinishedUndo returns the last undo of this run, if it was cut off.
func (r *Record) unfinishedUndo() *Record {
	last, _ := journal.Last(r.state, func(start *journal.RunStart) bool {
		return start.Kind == journal.KindUndo && start.From == r.Start.Run
	})
	if last == nil {
		return nil
	}
	if undo, err := Load(r.state, last.Run); err == nil && undo.CutOff() {
		return undo
	}
	return nil
}

func (r *Record) checkSafe(p plan, back []snapshot.Change, refs *gitsync.Undo, again bool) error {
	changed, err := r.store.Conflicts(r.Start.Workspace, back)
	if err != nil {
		return err
	}
	if again {
		// An undo that was killed may have removed a file and not yet put the old one in its place.
		changed = slices.DeleteFunc(changed, func(path string) bool {
			_, err := os.Lstat(filepath.Join(r.Start.Workspace, path))
			return errors.Is(err, fs.ErrNotExist)
		})
	}
	reasons := maps.Clone(p.unsure)
	reasons["these files have changed again since the run"] = changed
	// What the run has moved out of a directory that no snapshot covers looks new, and would be deleted.
	if slices.ContainsFunc(back, func(c snapshot.Change) bool { return c.After.Kind == snapshot.Absent }) {
		const why = "these were too large to be covered and are gone, so the run's new files may be their only copy"
		reasons[why] = r.vanished()
	}
	if refs != nil {
		reasons["these have moved again in git since the run"] = refs.Stale()
	}
	var text strings.Builder
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		if paths := slices.Compact(slices.Sorted(slices.Values(reasons[reason]))); len(paths) > 0 {
			fmt.Fprintf(&text, "%s:\n  %s\n", reason, strings.Join(paths, "\n  "))
		}
	}
	if text.Len() == 0 {
		return nil
	}
	return ConflictError(text.String() +
		"Nothing was undone. --force undoes it all the same, and that can be undone too")
}

func (r *Record) vanished() []string {
	return slices.DeleteFunc(slices.Clone(r.snapshots[0].LeftOut), func(path string) bool {
		_, err := os.Lstat(filepath.Join(r.Start.Workspace, path))
		return err == nil
	})
}
