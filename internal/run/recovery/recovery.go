// Package recovery does for a run that is over what it did not live to do, or failed at: it reads the copies and
// imports the git directories that the run still holds in package pending. It records that in an addendum to the run's
// journal.
package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/workspace"
)

// Recovery is the work on one run's items. Each is dropped only once it is safe, so after any failure or kill the
// recovery can be done again.
type Recovery struct {
	Pending *pending.Dir
	// Files has adopted the run's volumes.
	Files *workspace.Root
	// Log is an addendum to the run's journal.
	Log *journal.Writer
}

// SetAside recovers all that changes none of the user's files and branches: the changes of copies, which are then kept
// for `nestbox apply`, and the commits of private copies.
func (r *Recovery) SetAside(ctx context.Context) error {
	items, err := r.Pending.Items()
	problems := []error{err}
	for _, item := range items {
		record, err := r.Pending.Read(item)
		switch {
		case err != nil:
		case item.Kind == pending.Changes:
			err = r.keepChanges(ctx, item.Agent, record)
		case record.Git.KeepOnly:
			err = r.importCommits(ctx, item.Agent, record)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func (r *Recovery) keepChanges(ctx context.Context, agent string, record workspace.Held) error {
	host, base, tree, err := r.Files.ReadHeld(ctx, record, func(text string) { r.Log.Notice(agent, text) })
	if err != nil {
		return err
	}
	// With nothing left in a synced copy, all of the run's changes are in the workspace, and none is kept.
	if base != tree || !record.Copy.Synced {
		changes, err := run.KeepChanges(r.Log, host, agent, base, tree)
		if err != nil {
			return err
		}
		if len(changes) > 0 {
			r.Log.Notice(agent, describeRecovered(r.Pending.Run, agent))
		}
	}
	// The record is on disk before its only other copy goes.
	if err := r.Log.Sync(); err != nil {
		return err
	}
	r.Pending.Drop(pending.ChangesOf(agent))
	return nil
}

func describeRecovered(id, agent string) string {
	if agent == journal.Root {
		return "recovered the changes in the copy of run " + id
	}
	return fmt.Sprintf("recovered this agent's changes; `nestbox diff %s --agent %s` prints them", id, agent)
}

// ImportCommits imports what the root did in git, if that is held. With keepOnly it moves no ref.
func (r *Recovery) ImportCommits(ctx context.Context, keepOnly bool) error {
	if !r.Pending.Holds(pending.CommitsOf(journal.Root)) {
		return nil
	}
	record, err := r.Pending.Read(pending.CommitsOf(journal.Root))
	// SetAside has had its try at those that move no ref.
	if err != nil || record.Git.KeepOnly {
		return err
	}
	record.Git.KeepOnly = keepOnly
	return r.importCommits(ctx, journal.Root, record)
}

func (r *Recovery) importCommits(ctx context.Context, agent string, record workspace.Held) error {
	w, err := r.Files.OpenHeld(ctx, record)
	if err != nil {
		return err
	}
	if err := run.ImportCommits(ctx, r.Log, agent, w); err != nil {
		return err
	}
	r.Pending.Drop(pending.CommitsOf(agent))
	return nil
}
