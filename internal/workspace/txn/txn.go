// Package txn is the one path by which nestbox writes the user's workspace: for an undo, an apply, a merge, a remote
// sync and an import of commits. It writes files first, and then git's refs and index.
//
// A transaction takes the locks, snapshots what is there, records its whole intent, and only then writes. It checks
// each file again just before replacing it, and replaces none whose content is not in the store. If it is killed or
// fails, its intent stays on disk. The next transaction clears its temporary files, and the same job finishes it.
package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/nestbox/nestbox/internal/base/failpoint"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mtime"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Target is the workspace that transactions write.
type Target struct {
	Location *locate.Workspace
	Store    *snapshot.Store
	// StateDir is the workspace's own part of the state directory.
	StateDir string
}

// Job is one write to the workspace.
type Job struct {
	// Name is the same whenever the same job is run again.
	Name string
	// Read takes a snapshot of the workspace. earlier are the changes of the job's earlier tries, if it has any. A
	// job that only moves refs has no Read and no Plan.
	Read func(ctx context.Context, earlier []snapshot.Change) (snapshot.Hash, error)
	// Plan returns the tree that the workspace is to hold.
	Plan func(State) (snapshot.Hash, error)
	// Times may be nil, which gives every written file the present time.
	Times Times
	// Record, if set, is called before the first write. If it fails, nothing is written.
	Record func(Intent) error
	// Finish, if set, is called after the last write of a job that has begun, with its result and its error. The job
	// counts as done only once Finish has returned nil.
	Finish func(Result, error) error
	// Refs, if set, gives the moves of git's refs. It is called before Read.
	Refs gitsync.Prepare
	// Partial makes the changes that can be made. Otherwise one that cannot makes the job a *ConflictError.
	Partial bool
	// Options are for the writes. The transaction sets Check, UID, GID and BeforeWrite.
	Options snapshot.ApplyOptions
}

// Times chooses the modification times that go with the changes to what is there now.
type Times func(now mtime.Version, changes []snapshot.Change) (mtime.Plan, error)

// State is the workspace as a job finds it.
type State struct {
	Now snapshot.Hash
	// Origin is Now without what earlier tries at the same job have written. It has the user's edits since.
	Origin snapshot.Hash
	// Earlier are the changes that those tries set out to make.
	Earlier []snapshot.Change
}

// Intent is all that a job does, with what its earlier tries have done.
type Intent struct {
	From, To snapshot.Hash
	// Changes lead from From to To.
	Changes []snapshot.Change
	// Moves end with NewMoves, which are those of this try.
	Moves, NewMoves []gitsync.Move
}

// Result is what a job has done.
type Result struct {
	// Tree is the intent's To without the changes that were not made.
	Tree snapshot.Hash
	// Changed are the paths that someone else wrote meanwhile. Unsaved are those whose present content is not in the
	// store, and Missing those whose wanted content is not. A Partial job leaves all of them as they are.
	Changed, Unsaved, Missing []string
}

// ConflictError names the paths that kept a job from being done. Nothing was changed.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("conflict in %s; nothing was merged", truncate.List(e.Paths))
}

// UnfinishedError is the failure of a job that has begun. Nothing is lost, and the same job finishes it.
type UnfinishedError struct{ Err error }

func (e *UnfinishedError) Error() string { return e.Err.Error() }

func (e *UnfinishedError) Unwrap() error { return e.Err }

// Run does a job, as soon as no other transaction is writing the workspace. Once it has begun to write, it goes on even
// if ctx ends.
func (t Target) Run(ctx context.Context, job Job) (_ Result, err error) {
	lock := flock.New(filepath.Join(t.StateDir, "write.lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return Result{}, fmt.Errorf("cannot lock the workspace for writing: %w", cmp.Or(context.Cause(ctx), err))
	}
	defer lock.Close()
	job.Options.Check, job.Options.UID, job.Options.GID = true, t.Location.UID, t.Location.GID
	job.Options.BeforeWrite = func() error { return failpoint.Check(ctx) }
	tx := &transaction{Target: t, job: job}
	if job.Refs != nil {
		if tx.refs, err = job.Refs(); err != nil {
			return Result{}, err
		}
		defer tx.refs.Close()
	}
	if err := tx.plan(ctx); err != nil {
		return Result{}, err
	}
	if len(tx.changes) == 0 && len(tx.intent.Moves) == 0 && tx.earlier == nil {
		return tx.result, nil
	}
	if err := tx.record(); err != nil {
		return tx.result, err
	}
	err = tx.finish(tx.write())
	return tx.result, err
}

// Unfinished reports whether the job of that name was killed or failed, and has not been run to its end since.
func (t Target) Unfinished(job string) bool {
	_, err := os.Stat(t.pendingPath(job))
	return err == nil
}

// transaction is one try at a job.
type transaction struct {
	Target
	job Job
	// refs is nil for a job that moves none.
	refs gitsync.Update
	// earlier is the record of the last try, if that did not finish.
	earlier *pending

	intent Intent
	// changes lead from now, which is what the workspace holds, to the intent's To.
	now     snapshot.Hash
	changes []snapshot.Change
	result  Result
}

// plan works out the intent, and writes nothing but to clear up after transactions that did not finish.
func (tx *transaction) plan(ctx context.Context) (err error) {
	if tx.earlier, err = tx.sweepUnfinished(tx.job); err != nil {
		return err
	}
	if tx.earlier != nil {
		tx.intent.Moves = tx.earlier.Moves
	}
	if tx.refs != nil {
		tx.intent.NewMoves = tx.refs.Moves()
		tx.intent.Moves = slices.Concat(tx.intent.Moves, tx.intent.NewMoves)
	}
	if tx.job.Plan == nil {
		return nil
	}
	state, err := tx.read(ctx)
	if err != nil {
		return err
	}
	tx.now, tx.intent.From = state.Now, state.Origin
	if tx.intent.To, err = tx.job.Plan(state); err != nil {
		return err
	}
	if tx.changes, err = tx.Store.Diff(tx.now, tx.intent.To); err != nil {
		return err
	}
	if err := tx.leaveUnstored(); err != nil {
		return err
	}
	tx.result.Tree = tx.intent.To
	if tx.job.Partial {
		return nil
	}
	return tx.checkAllCanBeMade()
}

func (tx *transaction) read(ctx context.Context) (state State, err error) {
	if tx.earlier != nil {
		state.Earlier = decode(tx.earlier.Whole)
	}
	state.Now, err = tx.job.Read(ctx, state.Earlier)
	state.Origin = state.Now
	if err == nil && tx.earlier != nil {
		state.Origin, err = rewind(tx.Store, state.Now, state.Earlier)
	}
	return state, err
}

// leaveUnstored gives up the changes that would destroy content which the store lacks, or that need such content.
func (tx *transaction) leaveUnstored() (err error) {
	stored := func(e snapshot.Entry) bool {
		return e.Kind == snapshot.Absent || e.Kind == snapshot.Dir || tx.Store.Has(e.Hash)
	}
	var rest []snapshot.Change
	for _, c := range tx.changes {
		switch {
		case !stored(c.After):
			tx.result.Missing = append(tx.result.Missing, c.Path)
		case !stored(c.Before):
			tx.result.Unsaved = append(tx.result.Unsaved, c.Path)
		default:
			rest = append(rest, c)
		}
	}
	if len(rest) == len(tx.changes) {
		return nil
	}
	slices.Sort(tx.result.Missing)
	slices.Sort(tx.result.Unsaved)
	// The directories around what stays have to stay too.
	all := func(snapshot.Change, snapshot.Entry) bool { return true }
	if tx.intent.To, err = tx.Store.Overlay(tx.now, rest, all); err != nil {
		return err
	}
	tx.changes, err = tx.Store.Diff(tx.now, tx.intent.To)
	return err
}

func (tx *transaction) checkAllCanBeMade() error {
	conflicts, err := tx.Store.Conflicts(tx.Location.Root, tx.now, tx.changes)
	conflicts = slices.Concat(conflicts, tx.result.Unsaved)
	switch {
	case err != nil:
		return err
	case len(tx.result.Missing) > 0:
		return &snapshot.MissingError{Paths: tx.result.Missing}
	case len(conflicts) > 0:
		return &ConflictError{conflicts}
	}
	return nil
}

// record puts on disk what the job will displace, and then has the caller record the intent.
func (tx *transaction) record() (err error) {
	tx.intent.Changes = tx.changes
	if tx.intent.From != tx.now {
		if tx.intent.Changes, err = tx.Store.Diff(tx.intent.From, tx.intent.To); err != nil {
			return err
		}
	}
	if err := tx.step(tx.Store.Sync); err != nil || tx.job.Record == nil {
		return err
	}
	return tx.step(func() error { return tx.job.Record(tx.intent) })
}

// apply writes the changes, with their modification times.
func (tx *transaction) apply() error {
	options := tx.job.Options
	if tx.job.Times != nil {
		times, err := tx.job.Times(mtime.VersionOf(tx.Store, tx.now), tx.changes)
		if err != nil {
			return err
		}
		times.Touch(tx.Location.Root)
		options.ModTime = times.Of
	}
	return tx.Store.Apply(tx.Location.Root, tx.changes, options)
}

// write saves the intent for a later try, and writes the files and then the refs.
func (tx *transaction) write() error {
	err := tx.step(func() error {
		return tx.savePending(tx.job.Name, newPending(tx.changes, tx.intent.Changes, tx.intent.Moves))
	})
	if err == nil && tx.job.Plan != nil {
		err = tx.apply()
	}
	if changed, ok := errors.AsType[*snapshot.ChangedError](err); ok {
		err = tx.giveWay(changed)
	}
	if err == nil && tx.refs != nil {
		err = tx.refs.Commit()
	}
	return err
}

// finish tells the caller how the writing ended, and removes the intent unless there is more to do.
func (tx *transaction) finish(err error) error {
	_, conflict := errors.AsType[*ConflictError](err)
	// After a conflict, what an earlier try has written is still there.
	done := err == nil || conflict && tx.earlier == nil
	if err != nil && !conflict {
		err = &UnfinishedError{err}
	}
	if tx.job.Finish != nil {
		if finishErr := tx.job.Finish(tx.result, err); finishErr != nil {
			return errors.Join(err, finishErr)
		}
	}
	if !done {
		return err
	}
	return cmp.Or(tx.step(func() error { return tx.removePending(tx.job.Name) }), err)
}

// giveWay deals with paths that someone else wrote during the job. A job that is all or nothing is taken back.
func (tx *transaction) giveWay(changed *snapshot.ChangedError) (err error) {
	made := func(path string) bool {
		_, emptied := slices.BinarySearch(changed.Emptied, path)
		return emptied || !changed.Has(path)
	}
	stays := made
	if !tx.job.Partial {
		options := tx.job.Options
		// What goes back is our own snapshot.
		options.Trusted, options.ModTime = true, nil
		err := tx.Store.Apply(tx.Location.Root, snapshot.Reverse(tx.changes), options)
		notBack, isChanged := errors.AsType[*snapshot.ChangedError](err)
		if err != nil && !isChanged {
			return err
		}
		stays = func(path string) bool { return made(path) && notBack.Has(path) }
	}
	tx.result.Changed = changed.Paths
	tx.result.Tree, err = tx.Store.Overlay(tx.now, tx.changes,
		func(c snapshot.Change, _ snapshot.Entry) bool { return stays(c.Path) })
	if err != nil || tx.job.Partial {
		return err
	}
	return &ConflictError{changed.Paths}
}

// step is a write of the transaction's own, which a test can stop or fail like those of the files.
func (tx *transaction) step(write func() error) error {
	if err := tx.job.Options.BeforeWrite(); err != nil {
		return err
	}
	return write()
}
