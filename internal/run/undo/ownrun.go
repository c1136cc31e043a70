package undo

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/version"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
)

// ownRun is an undo or an apply. It is recorded like any run that writes, so that it can be undone in turn.
type ownRun struct {
	of   *Record
	kind string
	skip []string
	show func(journal.Event)
	// continues is a killed undo, whose first snapshot this one takes over.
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
	// If the journal fails, the next snapshot's record reports it.
	warn := func(text string) { _ = record(&journal.Notice{Text: text}) }
	dir := workspace.NewDir(r.store, r.Start.Workspace, workspace.DirOptions{Skip: o.skip, Warn: warn})
	recorder := &Recorder{Store: r.store, Dir: dir, Record: record, Masked: r.everMasked}

	if err = o.begin(ctx, recorder, began); err == nil {
		err = errors.Join(work(record), recorder.Mark(context.WithoutCancel(ctx), journal.AtEnd, 0))
	}
	end := &journal.RunEnd{DurationMS: time.Since(began).Milliseconds()}
	end.Status = journal.StatusOK
	if err != nil {
		end.Status, end.Error = journal.StatusFailed, err.Error()
	}
	return errors.Join(err, dir.Close(), record(end), log.Close())
}

func (o ownRun) begin(ctx context.Context, recorder *Recorder, began time.Time) error {
	of := o.of.Start
	err := recorder.Record(&journal.RunStart{
		Nestbox: version.String(), Kind: o.kind, From: of.Run, Workspace: of.Workspace, Dir: of.Workspace,
		Policy: journal.Policy{Network: "none"},
	})
	if err != nil {
		return err
	}
	if o.continues != nil {
		return recorder.mark(pointOf(o.continues.snapshots[0]), &journal.Snapshot{At: journal.AtStart, Began: began})
	}
	return recorder.Mark(ctx, journal.AtStart, 0)
}

// everMasked returns the paths that were masked at any of the run's snapshots. A masked file may be where the run
// found it or where it left it.
func (r *Record) everMasked() []string {
	var masked []string
	for _, s := range r.snapshots {
		masked = append(masked, s.Masked...)
	}
	return slices.Compact(slices.Sorted(slices.Values(masked)))
}
