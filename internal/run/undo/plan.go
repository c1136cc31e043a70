package undo

import (
	"context"
	"maps"
	"math"
	"path"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// plan is a run's changes to the user's workspace.
type plan struct {
	// after is the step from whose end they count, and 0 for the start.
	after   int
	changes []snapshot.Change
	// unsure holds, for each reason, the paths whose changes may not be the run's.
	unsure map[string][]string
	// left are the paths that changed between turns while a service ran, and byUser those that changed during a turn
	// while the run could not write. Neither are among the changes.
	left, byUser []string
	// lastByUser are those of byUser that a command may have changed first.
	lastByUser []string
}

const alsoByUser = "these files were also changed between the run's turns or commands"

// changesAfter returns the changes from the end of one of the root's steps, or from the start for step 0. Those
// that may as well be the user's count only with all: those between turns where a service was running, and those to
// files that the user changed last.
func (r *Record) changesAfter(ctx context.Context, step int, all bool) (plan, error) {
	snapshots, err := r.snapshotsToEnd(ctx)
	if err != nil {
		return plan{}, err
	}
	others := r.otherWriters()
	p := plan{after: step, unsure: map[string][]string{}}
	sum, users := map[string]snapshot.Change{}, map[string]snapshot.Change{}
	for i := 1; i < len(snapshots); i++ {
		from, to := snapshots[i-1], snapshots[i]
		served := slices.Contains(r.served, from)
		if from.At == journal.AtEnd && !served || step > 0 && to.Step <= step {
			continue
		}
		byUser, unsure, byRun, err := r.changesBetween(from, to, all)
		if err != nil {
			return p, err
		}
		p.lastByUser = append(p.lastByUser, diff.Files(unsure)...)
		for _, c := range slices.Concat(byUser, unsure) {
			users[c.Path] = c
		}
		if served && !all {
			for _, c := range byRun {
				p.left = append(p.left, c.Path)
			}
			continue
		}
		p.add(r.store, sum, byRun, doubtAbout(from, to, others))
	}
	maps.DeleteFunc(sum, func(_ string, c snapshot.Change) bool { return c.Before == c.After })
	keepDirsOf(users, sum)
	maps.DeleteFunc(users, func(path string, _ snapshot.Change) bool { return sum[path].Path != "" })
	p.changes, p.byUser = snapshot.SortChanges(sum), diff.Files(snapshot.SortChanges(users))
	return p, nil
}

// add adds the changes between two snapshots to those before. doubt, if not empty, says why they may not be the run's.
func (p plan) add(store *snapshot.Store, sum map[string]snapshot.Change, changes []snapshot.Change, doubt string) {
	for _, c := range changes {
		if earlier, again := sum[c.Path]; again {
			if earlier.After != c.Before {
				// The run may have taken its own change back, around one of the user's.
				if users, ok := diff.MergeFile(store, earlier.After, c.Before, earlier.Before); ok && users == c.After {
					delete(sum, c.Path)
					continue
				}
				p.unsure[alsoByUser] = append(p.unsure[alsoByUser], c.Path)
			}
			c.Before = earlier.Before
		}
		sum[c.Path] = c
		if doubt != "" {
			p.unsure[doubt] = append(p.unsure[doubt], c.Path)
		}
	}
}

// keepDirsOf takes the directories that the run has made, and that the user has put something in, out of its changes.
func keepDirsOf(users, sum map[string]snapshot.Change) {
	for _, c := range users {
		for dir := path.Dir(c.Path); dir != "." && c.After.Kind != snapshot.Absent; dir = path.Dir(dir) {
			if made := sum[dir]; made.Before.Kind == snapshot.Absent && made.After.Kind == snapshot.Dir {
				delete(sum, dir)
			}
		}
	}
}

// changesBetween returns the changes from one snapshot to the next, by who made them. With all, the unsure ones count
// as the run's.
func (r *Record) changesBetween(
	from, to *journal.Snapshot, all bool,
) (byUser, unsure, byRun []snapshot.Change, err error) {
	at := pointOf(from)
	if from.Intended != "" {
		// All that an undo or an apply records is its own work, also in masked files.
		byRun, err = r.store.Diff(at.tree, hashOf(to.Tree))
		return nil, nil, byRun, err
	}
	advance := func(tree string) (changes []snapshot.Change) {
		if tree != "" && err == nil {
			changes, err = between(r.store, at, point{hashOf(tree), to.Masked})
			at.tree = hashOf(tree)
		}
		return changes
	}
	byUser = advance(to.Before)
	if !all {
		unsure = advance(to.BeforeUnsure)
	}
	byRun = advance(to.Tree)
	return byUser, unsure, byRun, err
}

// snapshotsToEnd returns the run's snapshots, with a stand-in for the last if the run did not live to take that.
func (r *Record) snapshotsToEnd(ctx context.Context) ([]*journal.Snapshot, error) {
	if !r.CutOff() {
		return r.snapshots, nil
	}
	last := r.snapshots[len(r.snapshots)-1]
	end := &journal.Snapshot{Step: math.MaxInt}
	if last.Intended != "" {
		// An undo or an apply writes nothing else, and what it has not written yet needs no undoing.
		end.At, end.Tree = journal.AtEnd, last.Intended
	} else {
		now, _, err := r.readWorkspace(ctx, snapshot.ScanOptions{Skip: r.skipped(), Limit: r.snapshotLimit()})
		if err != nil {
			return nil, err
		}
		end.Tree = now.String()
	}
	return append(slices.Clone(r.snapshots), end), nil
}
