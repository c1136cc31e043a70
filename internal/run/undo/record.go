package undo

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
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

	state     string
	store     *snapshot.Store
	snapshots []*journal.Snapshot
	// served are the ends of the turns after which a service was running.
	served []*journal.Snapshot
	// kept holds each private agent's last change set.
	kept map[string]*journal.Changes
	// taskTrees are what a resumed fan-out needs.
	taskTrees []string
	fansOut   bool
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
		agent := event.Head().Agent
		last = event.Head().Time
		switch e := event.(type) {
		case *journal.RunStart:
			r.Start = e
		case *journal.RunEnd:
			r.Ended = true
		case *journal.CommandStart:
			if e.Decision != journal.DecisionRefused {
				running[agent+" "+e.Service] = last
			}
		case *journal.CommandEnd:
			r.busy = append(r.busy, span{from: running[agent+" "+e.Service], to: last})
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
			r.taskTrees = append(r.taskTrees, e.Tree)
		case *journal.Refs:
			r.refs = append(r.refs, stepRefs{e, turnBegan, step})
		case *journal.Changes:
			if e.Fate != journal.FateMade {
				r.kept[agent] = e
			}
			if agent == journal.Root {
				r.Count += e.Added + e.Changed + e.Deleted
			}
		}
	}
	if r.Start == nil {
		return nil, fmt.Errorf("run %s was stopped before it began, and changed nothing", id)
	}
	r.closeSpans(running, last)
	return r, nil
}

func (r *Record) closeSpans(running map[string]time.Time, last time.Time) {
	for _, since := range running {
		r.busy = append(r.busy, span{since, last, true})
	}
	switch policy := r.Start.Policy; {
	case policy.ReadOnly, policy.Review:
		r.busy = nil
	case r.fansOut, r.Start.Kind == journal.KindUndo, r.Start.Kind == journal.KindApply:
		// These write from the host, between commands too.
		r.busy = []span{{r.Start.Time, last, !r.Ended}}
	}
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
func (r *Record) readWorkspace(ctx context.Context, skip []string) (snapshot.Hash, error) {
	scanner := r.store.NewScanner(r.Start.Workspace, snapshot.ScanOptions{Skip: skip})
	// Without the stat cache that Close saves, the next scan is only slower.
	defer scanner.Close()
	tree, _, err := scanner.Take(ctx)
	return tree, err
}

func pointOf(s *journal.Snapshot) point {
	// A damaged hash names an object that is not there.
	tree, _ := snapshot.ParseHash(s.Tree)
	return point{tree, s.Masked}
}

// plan is a run's changes to the real workspace.
type plan struct {
	changes []snapshot.Change
	// unsure holds, for each reason, the paths whose changes may not be the run's.
	unsure map[string][]string
	// left are the paths that changed between turns while a service ran, and are not among the changes.
	left []string
}

// changesAfter returns the changes from the end of one of the root's steps, or from the start for step 0. Those
// between turns count only with all, and only where a service was running: they may as well be the user's.
func (r *Record) changesAfter(ctx context.Context, step int, all bool) (plan, error) {
	snapshots := slices.Clone(r.snapshots)
	if r.CutOff() {
		now, err := r.readWorkspace(ctx, r.skipped())
		if err != nil {
			return plan{}, err
		}
		snapshots = append(snapshots, &journal.Snapshot{Tree: now.String(), Step: math.MaxInt})
	}
	others := r.otherWriters()
	p, sum := plan{unsure: map[string][]string{}}, map[string]snapshot.Change{}
	for i := 1; i < len(snapshots); i++ {
		from, to := snapshots[i-1], snapshots[i]
		served := slices.Contains(r.served, from)
		if from.At == journal.AtEnd && !served || step > 0 && to.Step <= step {
			continue
		}
		changes, err := between(r.store, pointOf(from), pointOf(to))
		if err != nil {
			return p, err
		}
		if served && !all {
			for _, c := range changes {
				p.left = append(p.left, c.Path)
			}
			continue
		}
		doubt := doubtAbout(from, to, others)
		for _, c := range changes {
			if earlier, again := sum[c.Path]; again {
				if earlier.After != c.Before {
					p.unsure[betweenTurns] = append(p.unsure[betweenTurns], c.Path)
				}
				c.Before = earlier.Before
			}
			sum[c.Path] = c
			if doubt != "" {
				p.unsure[doubt] = append(p.unsure[doubt], c.Path)
			}
		}
	}
	maps.DeleteFunc(sum, func(_ string, c snapshot.Change) bool { return c.Before == c.After })
	p.changes = slices.Collect(maps.Values(sum))
	// Each directory comes before what is in it.
	slices.SortFunc(p.changes, func(a, b snapshot.Change) int {
		return strings.Compare(strings.ReplaceAll(a.Path, "/", "\x00"), strings.ReplaceAll(b.Path, "/", "\x00"))
	})
	return p, nil
}

const betweenTurns = "these files were also changed between the run's turns"
