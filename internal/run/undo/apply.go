package undo

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/version"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Merge returns the changes that bring those from base to theirs into ours, or else the paths that prevent it.
func Merge(store *snapshot.Store, base, ours, theirs snapshot.Hash, protected []string) (changes []snapshot.Change, conflicts []string, err error) {
	if changes, err = store.Diff(base, theirs); err != nil {
		return nil, nil, err
	}
	if refused := snapshot.Refused(changes, snapshot.ApplyOptions{Protected: protected}); len(refused) > 0 {
		return nil, refused, nil
	}
	merged, conflicts, err := diff.Merge(store, base, ours, theirs)
	if err != nil || len(conflicts) > 0 {
		return nil, conflicts, err
	}
	changes, err = store.Diff(ours, merged)
	return changes, nil, err
}

// Write applies untrusted changes to the real workspace, unless a path has changed since they were worked out.
func Write(store *snapshot.Store, w *locate.Workspace, changes []snapshot.Change, protected []string) (conflicts []string, err error) {
	if conflicts, err = store.Conflicts(w.Root, changes); err != nil || len(conflicts) > 0 {
		return conflicts, err
	}
	return nil, store.Apply(w.Root, changes, snapshot.ApplyOptions{UID: w.UID, GID: w.GID, Protected: protected})
}

// Apply merges the changes of a review, or of a private subagent, into the real workspace, in a run of its own.
func (r *Record) Apply(ctx context.Context, agent string, show func(journal.Event)) error {
	kept, base, tree, err := r.keptBy(agent)
	if err != nil {
		return err
	}
	w, err := locate.Find(r.Start.Workspace)
	if err != nil {
		return err
	}
	own := ownRun{of: r, kind: journal.KindApply, show: show, skip: slices.Clone(kept.Protected)}
	for _, git := range w.Git {
		if rel, inside := strings.CutPrefix(git, w.Root+"/"); inside {
			own.skip = append(own.skip, rel)
		}
	}
	// Only an apply that changes something becomes the workspace's last run.
	scanner := r.store.NewScanner(w.Root, snapshot.ScanOptions{Skip: own.skip})
	now, _, err := scanner.Take(ctx)
	// Without the stat cache, the next scan is only slower.
	if _ = scanner.Close(); err != nil {
		return err
	}
	changes, conflicts, err := Merge(r.store, base, now, tree, own.skip)
	switch {
	case err != nil:
		return err
	case len(conflicts) > 0:
		return conflictsError(conflicts)
	case len(changes) == 0:
		return ErrNothing
	}
	return own.do(ctx, func(func(journal.Event) error) error {
		conflicts, err := Write(r.store, w, changes, own.skip)
		if len(conflicts) > 0 {
			return conflictsError(conflicts)
		}
		return err
	})
}

func conflictsError(paths []string) error {
	return ConflictError("the changes conflict with the workspace, or touch a protected file:\n  " + strings.Join(paths, "\n  ") +
		"\nNothing was applied. `nestbox diff` prints them, for `git apply --reject`")
}

// ownRun is an undo or an apply, recorded like any run that writes.
type ownRun struct {
	of   *Record
	kind string
	skip []string
	show func(journal.Event)
	// continues is a killed undo, whose start this one takes over.
	continues *Record
}

func (o ownRun) do(ctx context.Context, work func(record func(journal.Event) error) error) error {
	r, began := o.of, time.Now()
	log, err := journal.Create(r.state, journal.NewID(), redact.New(), nil, nil)
	if err != nil {
		return err
	}
	record := func(event journal.Event) error {
		err := log.Append(journal.Root, event)
		if err == nil && o.show != nil {
			o.show(event)
		}
		return err
	}
	// A masked file may be where the run found it or where it left it.
	var masked []string
	for _, s := range r.snapshots {
		masked = append(masked, s.Masked...)
	}
	masked = slices.Compact(slices.Sorted(slices.Values(masked)))
	recorder := &Recorder{Store: r.store, Root: r.Start.Workspace, Skip: o.skip, Record: record, Masked: func() []string { return masked }}
	err = record(&journal.RunStart{
		Nestbox: version.String(), Kind: o.kind, From: r.Start.Run, Workspace: r.Start.Workspace, Dir: r.Start.Workspace,
		Policy: journal.Policy{Network: "none"},
	})
	if err == nil && o.continues != nil {
		err = recorder.mark(pointOf(o.continues.snapshots[0]), &journal.Snapshot{At: journal.AtStart, Began: began})
	} else if err == nil {
		_, err = recorder.Mark(ctx, journal.AtStart, 0)
	}
	if err == nil {
		err = work(record)
		_, endErr := recorder.Mark(context.WithoutCancel(ctx), journal.AtEnd, 0)
		err = errors.Join(err, endErr)
	}
	end := &journal.RunEnd{Outcome: journal.Outcome{Status: journal.StatusOK}, DurationMS: time.Since(began).Milliseconds()}
	if err != nil {
		end.Status, end.Error = journal.StatusFailed, err.Error()
	}
	return errors.Join(err, recorder.Close(), record(end), log.Close())
}
