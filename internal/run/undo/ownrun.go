package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/failpoint"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/base/version"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/txn"
)

// ownRun is an undo or an apply. It is recorded like any run that writes, so that it can be undone in turn. One that
// writes nothing leaves no record.
type ownRun struct {
	of   *Record
	kind string
	// to is an undo's Options.To.
	to int
	// changes are what it is about. Its snapshots store no other file, unless that is stored already.
	changes []snapshot.Change
	// skip and limit are as in snapshot.ScanOptions.
	skip  []string
	limit int64
	show  func(journal.Event)
	// finish, if set, turns what the job has done into notices, and into an error if that is not all.
	finish func(txn.Result) (notices []string, err error)

	began time.Time
	log   *journal.Writer
	start point
	// unreadable are the paths among the changes that the snapshot could not read, and so lacks.
	unreadable []string
}

func (r *Record) target(w *locate.Workspace) txn.Target {
	return txn.Target{Location: w, Store: r.store, StateDir: appdir.OfWorkspace(r.state, r.Start.Workspace)}
}

// run does a job in the workspace, and gives it its Read, Record and Finish. It returns ErrNothing for a job that has
// nothing to do.
func (o *ownRun) run(ctx context.Context, w *locate.Workspace, job txn.Job) (err error) {
	o.began = time.Now()
	job.Read, job.Record = o.read, func(intent txn.Intent) error { return o.begin(ctx, intent) }
	job.Finish = func(result txn.Result, err error) error {
		notices, err := o.conclude(result, err)
		return o.end(ctx, result.Tree, notices, err)
	}
	defer func() {
		if o.log != nil {
			err = errors.Join(err, o.log.Close())
		}
	}()
	_, err = o.conclude(o.of.target(w).Run(ctx, job))
	if o.log == nil {
		return cmp.Or(err, ErrNothing)
	}
	return err
}

// conclude words how a job has ended.
func (o *ownRun) conclude(result txn.Result, err error) (notices []string, _ error) {
	if err == nil && o.finish != nil {
		return o.finish(result)
	}
	if _, unfinished := errors.AsType[*txn.UnfinishedError](err); unfinished {
		return nil, fmt.Errorf("%w; nothing is lost, and the same command finishes the job", err)
	}
	return nil, explainConflict(err)
}

func (o *ownRun) read(ctx context.Context, earlier []snapshot.Change) (snapshot.Hash, error) {
	masked := o.of.everMasked()
	touches := touchedBy(slices.Concat(earlier, o.changes))
	tree, unreadable, err := o.of.readWorkspace(ctx, snapshot.ScanOptions{
		Skip: o.skip, Limit: o.limit,
		// A diff knows a secret by its content.
		Only: func(path string) bool { return touches(path) || slices.Contains(masked, path) },
	})
	o.unreadable = slices.DeleteFunc(unreadable, func(path string) bool { return !touches(path) })
	return tree, err
}

// touchedBy returns whether the changes could replace or remove the file at a path.
func touchedBy(changes []snapshot.Change) func(file string) bool {
	named, emptied := map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		emptied[c.Path] = emptied[c.Path] || c.After.Kind != snapshot.Dir
		for p := c.Path; p != "." && !named[p]; p = path.Dir(p) {
			named[p] = true
		}
	}
	return func(file string) bool {
		touched := named[file]
		for p := path.Dir(file); p != "." && !touched; p = path.Dir(p) {
			touched = emptied[p]
		}
		return touched
	}
}

// begin starts the journal with all that is about to be done.
func (o *ownRun) begin(ctx context.Context, intent txn.Intent) (err error) {
	of := o.of.Start
	if o.log, err = journal.Create(o.of.state, journal.NewID(), redact.New(), nil, nil); err != nil {
		return err
	}
	o.start = point{intent.From, o.of.everMasked()}
	events := []journal.Event{
		&journal.RunStart{
			Nestbox: version.String(), Kind: o.kind, From: of.Run, To: o.to,
			Workspace: of.Workspace, Dir: of.Workspace, Policy: journal.Policy{Network: "none"},
		},
		&journal.Snapshot{
			At: journal.AtStart, Tree: intent.From.String(), Intended: intent.To.String(), Began: o.began.UTC(),
			Skipped: o.skip, Masked: o.start.masked, Limit: cmp.Or(o.limit, -1),
		},
	}
	if rules := o.of.rules; rules != nil {
		events = append(events, &journal.IgnoreRules{Tree: rules.Tree})
	}
	if len(intent.Moves) > 0 {
		events = append(events, DescribeMoves(intent.Moves))
	}
	return o.record(ctx, events...)
}

// end records how the run ended. After a failure the workspace is somewhere between its start and what it intended.
func (o *ownRun) end(ctx context.Context, tree snapshot.Hash, notices []string, failure error) error {
	end := &journal.RunEnd{DurationMS: time.Since(o.began).Milliseconds()}
	end.Status = journal.StatusOK
	if _, conflict := errors.AsType[ConflictError](failure); conflict {
		end.Status, end.Error = journal.StatusConflict, failure.Error()
	} else if failure != nil {
		end.Status, end.Error = journal.StatusFailed, failure.Error()
		return o.record(ctx, end)
	}
	changes, err := o.of.store.Diff(o.start.tree, tree)
	if err := cmp.Or(err, o.of.store.Sync()); err != nil {
		return err
	}
	var events []journal.Event
	for _, text := range notices {
		events = append(events, &journal.Notice{Text: text})
	}
	return o.record(ctx, append(events,
		&journal.Snapshot{At: journal.AtEnd, Tree: tree.String(), Began: time.Now().UTC(), Masked: o.start.masked},
		Describe(journal.FateMade, o.start.tree, tree, changes), end)...)
}

func (o *ownRun) record(ctx context.Context, events ...journal.Event) error {
	for _, event := range events {
		if err := failpoint.Write(ctx, func() error { return o.log.Append(journal.Root, event) }); err != nil {
			return err
		}
		if o.show != nil {
			o.show(event)
		}
	}
	return nil
}

// everMasked returns the paths that were masked at any of the run's snapshots. A masked file may be where the run
// found it or where it left it.
func (r *Record) everMasked() []string {
	var masked []string
	for _, s := range r.snapshots {
		masked = append(masked, s.Masked...)
	}
	return sorted.Union(masked)
}
