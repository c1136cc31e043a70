package undo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Record is what a run's journal says of its changes.
type Record struct {
	Start *journal.RunStart
	// Ended is unset for a run that was killed, or is still going.
	Ended bool
	// status is that of its end.
	status journal.Status

	state     string
	store     *snapshot.Store
	snapshots []*journal.Snapshot
	// served are the ends of the turns after which a service was running.
	served []*journal.Snapshot
	// kept holds each private agent's last change set.
	kept map[string]*journal.Changes
	// reviewed holds all of the root's.
	reviewed []*journal.Changes
	// rules is nil for a run that has none on record.
	rules *journal.IgnoreRules
	aside []*journal.Aside
	// taskTrees are what a resumed fan-out or check needs.
	taskTrees            []string
	fansOut, hasAttempts bool
	// refs holds the moves of refs, each with the root's step at which its turn began.
	refs []stepRefs
	// busy are the times at which the run may have been writing the workspace.
	busy []span
	// Count is how many changes the run made or kept for review, as far as it lived to say.
	Count int
}

type stepRefs struct {
	*journal.Refs
	from, to int
}

// span is a stretch of time. An open one is known to have lasted until to, and may have lasted longer.
type span struct {
	from, to time.Time
	open     bool
}

// Load reads a run's journal.
func Load(state, id string) (*Record, error) {
	path := journal.Path(state, id)
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := &Record{state: state, kept: map[string]*journal.Changes{}}
	running, last, turnBegan, step := map[string]time.Time{}, time.Time{}, 0, 0
	for event, err := range journal.Events(file) {
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, err)
		}
		if _, ends := event.(*journal.RunEnd); !ends && r.Start != nil && r.Start.Kind == journal.KindDirs {
			// It only repeats the events of other runs, and has itself written nothing.
			continue
		}
		agent := event.Head().Agent
		last = event.Head().Time
		switch e := event.(type) {
		case *journal.RunStart:
			r.Start = e
		case *journal.RunEnd:
			r.Ended, r.status = true, e.Status
		case *journal.CommandStart:
			// A service from an image cannot write the workspace.
			if e.Decision != journal.DecisionRefused && e.Image == "" {
				running[agent+" "+e.Service] = last
			}
		case *journal.CommandEnd:
			if from, ok := running[agent+" "+e.Service]; ok || e.Service == "" {
				r.busy = append(r.busy, span{from: from, to: last})
			}
			delete(running, agent+" "+e.Service)
		case *journal.Snapshot:
			// Only a service runs past the end of a turn.
			if e.At == journal.AtEnd && len(running) > 0 {
				r.served = append(r.served, e)
			}
			r.snapshots, step = append(r.snapshots, e), e.Step
			if e.At == journal.AtStart {
				turnBegan = step
			}
		case *journal.MapStart:
			r.fansOut, r.taskTrees = true, append(r.taskTrees, e.Base)
		case *journal.MapTask:
			r.taskTrees = append(r.taskTrees, e.Tree, e.Base)
		case *journal.Protection:
			r.taskTrees = append(r.taskTrees, e.Tree)
			if e.Replaced != "" {
				r.aside = append(r.aside, &journal.Aside{Header: e.Header, Tree: e.Replaced})
			}
		case *journal.TurnStart:
			r.hasAttempts = r.hasAttempts || e.Check != nil && e.Check.Attempts > 0
		case *journal.IgnoreRules:
			r.rules = e
		case *journal.Aside:
			r.aside = append(r.aside, e)
		case *journal.Refs:
			r.refs = append(r.refs, stepRefs{e, turnBegan, step})
		case *journal.Changes:
			if e.Fate != journal.FateMade {
				r.kept[agent] = e
			}
			if agent == journal.Root && e.Fate != journal.FateMade {
				r.reviewed = append(r.reviewed, e)
			}
			if agent == journal.Root && e.Fate != journal.FateBranched {
				r.Count += e.Added + e.Changed + e.Deleted
			}
		}
	}
	if r.Start == nil {
		return nil, fmt.Errorf("run %s was stopped before it began, and changed nothing", id)
	}
	r.closeSpans(running, last)
	if r.Start, err = journal.Relocated(path, r.Start); err != nil {
		return nil, err
	}
	return r, r.addRecovered()
}

func (r *Record) closeSpans(running map[string]time.Time, last time.Time) {
	for _, since := range running {
		r.busy = append(r.busy, span{since, last, true})
	}
	switch policy := r.Start.Policy; {
	case policy.ReadOnly, policy.Review:
		r.busy = nil
	case r.fansOut, r.hasAttempts, r.Start.Kind == journal.KindUndo, r.Start.Kind == journal.KindApply:
		// These write from the host, between commands too.
		r.busy = []span{{r.Start.Time, last, !r.Ended}}
	}
}

// UnfinishedUndo reports an undo that was killed or failed. To run it again finishes it.
func (r *Record) UnfinishedUndo() bool {
	return r.Start.Kind == journal.KindUndo && (!r.Ended || r.status == journal.StatusFailed)
}

// PartialUndo reports an undo that had to leave some files as they were.
func (r *Record) PartialUndo() bool {
	return r.Start.Kind == journal.KindUndo && r.status == journal.StatusConflict
}

// HasEffects reports a run that has moved refs, or may have changed the workspace's files.
func (r *Record) HasEffects() bool {
	return len(r.refs) > 0 || !r.Start.Policy.Review && (r.Count > 0 || r.CutOff())
}

// CutOff reports a run that has no snapshot of its end.
func (r *Record) CutOff() bool {
	if len(r.snapshots) == 0 {
		return false
	}
	last := r.snapshots[len(r.snapshots)-1]
	return last.At != journal.AtEnd || slices.Contains(r.served, last)
}

// Open opens the store of the run's workspace. Close releases it.
func (r *Record) Open() (err error) {
	r.store, err = snapshot.Open(appdir.OfWorkspace(r.state, r.Start.Workspace))
	return err
}

// Close releases the store.
func (r *Record) Close() error { return r.store.Close() }

func (r *Record) skipped() []string {
	if len(r.snapshots) == 0 {
		return nil
	}
	return r.snapshots[0].Skipped
}

// readWorkspace returns the tree that the workspace holds now, without recording it.
func (r *Record) readWorkspace(
	ctx context.Context, options snapshot.ScanOptions,
) (tree snapshot.Hash, unreadable []string, err error) {
	scanner := r.store.NewScanner(r.Start.Workspace, options)
	// Without the stat cache that Close saves, the next scan is only slower.
	defer scanner.Close()
	return scanner.Take(ctx)
}

// snapshotLimit returns the run's --snapshot-size, and 0 for none. A journal that does not say had the default.
func (r *Record) snapshotLimit() int64 {
	if len(r.snapshots) == 0 {
		return 0
	}
	return max(cmp.Or(r.snapshots[0].Limit, 2<<30), 0)
}

func pointOf(s *journal.Snapshot) point { return point{hashOf(s.Tree), s.Masked} }

func hashOf(text string) snapshot.Hash {
	// A damaged hash names an object that is not there.
	hash, _ := snapshot.ParseHash(text)
	return hash
}
