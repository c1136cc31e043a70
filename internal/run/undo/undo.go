package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/txn"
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

// Undo takes the run's changes back, in a run of its own, which can be undone in turn. Unless it is forced, it changes
// nothing where that could lose someone else's work. If it has to leave some files as they are, it takes back the rest
// and returns a ConflictError that names them.
func (r *Record) Undo(ctx context.Context, options Options) error {
	if err := r.checkUndoable(options.To); err != nil {
		return err
	}
	p, err := r.changesAfter(ctx, options.To, options.Force)
	if err != nil {
		return err
	}
	moves, refsStay := r.movesAfter(options.To)
	w, err := locate.Find(r.Start.Workspace)
	if err != nil {
		return err
	}
	job := fmt.Sprintf("undo %s %d", r.Start.Run, options.To)
	switch {
	case len(p.changes)+len(moves) > 0 || r.target(w).Unfinished(job):
	case len(p.left) > 0:
		return UsageError(r.describeLeft(p))
	case len(p.lastByUser) > 0:
		return UsageError(r.describeLastByUser(p))
	default:
		return ErrNothing
	}
	back := snapshot.Reverse(p.changes)
	own := &ownRun{of: r, kind: journal.KindUndo, to: options.To, changes: back, skip: r.skipped(), show: options.Show}
	if !options.Force {
		own.limit = r.snapshotLimit()
	}
	own.finish = func(result txn.Result) ([]string, error) {
		return r.notices(p, refsStay), r.explainRest(p, result, own.unreadable)
	}
	var staleRefs []string
	var lockRefs gitsync.Prepare
	if len(moves) > 0 {
		lockRefs = func() (gitsync.Update, error) {
			refs, err := prepareRefs(ctx, w, moves)
			if err == nil {
				staleRefs = refs.Stale()
			}
			return refs, err
		}
	}
	return own.run(ctx, w, txn.Job{
		Name: job, Refs: lockRefs, Partial: true,
		Options: snapshot.ApplyOptions{Force: options.Force, Trusted: true, Protected: r.skipped()},
		Times:   r.undoTimes(options.To),
		Plan: func(state txn.State) (snapshot.Hash, error) {
			// A killed run's changes are read from the workspace, where a half-done undo hides some of them.
			back := withRest(back, state.Earlier)
			if !options.Force {
				if err := r.checkSafe(p, state.Now, back, staleRefs); err != nil {
					return state.Now, err
				}
			}
			all, err := r.store.WithParents(state.Now, back)
			if err != nil {
				return state.Now, err
			}
			return r.store.Edit(state.Now, all)
		},
	})
}

func prepareRefs(ctx context.Context, w *locate.Workspace, moves []gitsync.Move) (*gitsync.Undo, error) {
	repo, err := gitsync.Open(w)
	if repo == nil {
		return nil, fmt.Errorf("the run's git refs cannot be put back: %w",
			cmp.Or(err, errors.New("the repository is gone")))
	}
	return repo.PrepareUndo(ctx, moves)
}

func (r *Record) checkUndoable(step int) error {
	if journal.Live(journal.Path(r.state, r.Start.Run)) {
		return UsageError(fmt.Sprintf("run %s is still going; wait for it, or stop it", r.Start.Run))
	}
	if err := r.checkRecorded(); err != nil {
		return err
	}
	if !r.Ended {
		r.recoverGit()
	}
	if n := len(r.snapshots); n > 0 && !r.CutOff() && step > r.snapshots[n-1].Step {
		return UsageError(fmt.Sprintf("run %s has %d steps; give --to a lower one", r.Start.Run, r.snapshots[n-1].Step))
	}
	return nil
}

// withRest returns the changes, and those of rest that are to other paths.
func withRest(changes, rest []snapshot.Change) []snapshot.Change {
	all := map[string]snapshot.Change{}
	for _, c := range slices.Concat(rest, changes) {
		all[c.Path] = c
	}
	return snapshot.SortChanges(all)
}

// notices say what an undo has left on purpose.
func (r *Record) notices(p plan, refsStay bool) []string {
	var notices []string
	if len(p.byUser) > 0 {
		notices = append(notices,
			"these changed while none of the run's commands ran, so they stay: "+truncate.List(p.byUser))
	}
	if len(p.lastByUser) > 0 {
		notices = append(notices, r.describeLastByUser(p))
	}
	if len(p.left) > 0 {
		notices = append(notices, r.describeLeft(p))
	}
	if refsStay {
		notices = append(notices, "git's refs and index moved at the end of that step's turn, and stay as they are")
	}
	return notices
}

func (r *Record) describeLeft(p plan) string {
	left := sorted.Union(p.left)
	return fmt.Sprintf("these files changed between turns, by a service or by you, and stay unless you run %s: %s",
		r.forceCommand(p), truncate.List(left))
}

func (r *Record) describeLastByUser(p plan) string {
	return fmt.Sprintf("a command may have changed these files before you did, and they stay unless you run %s: %s",
		r.forceCommand(p), truncate.List(p.lastByUser))
}

// forceCommand quotes the command that forces the same undo.
func (r *Record) forceCommand(p plan) string {
	if p.after > 0 {
		return fmt.Sprintf("`nestbox undo --force --to %d %s`", p.after, r.Start.Run)
	}
	return "`nestbox undo --force " + r.Start.Run + "`"
}

// explainRest returns an error if an undo could not take everything back.
func (r *Record) explainRest(p plan, result txn.Result, unreadable []string) error {
	force := "; " + r.forceCommand(p) + " "
	text := listByReason(map[string][]string{
		"these changed while the undo ran" + force + "undoes them too": result.Changed,
		"these are over --snapshot-size, so this may be their only copy" + force +
			"stores them first, and undoes them too": result.Unsaved,
		"these were over --snapshot-size, so their old content is not stored":    result.Missing,
		"these cannot be read; give yourself permission, and undo the run again": unreadable,
	})
	if text == "" {
		return nil
	}
	return ConflictError(text + "They stay as they are. The rest of run " + r.Start.Run + " is undone")
}

// listByReason returns each reason that has paths, with those on lines of their own.
func listByReason(reasons map[string][]string) string {
	var text strings.Builder
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		if paths := sorted.Union(reasons[reason]); len(paths) > 0 {
			fmt.Fprintf(&text, "%s:\n  %s\n", reason, strings.Join(paths, "\n  "))
		}
	}
	return text.String()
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
