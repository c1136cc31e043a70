package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/audit"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// waiting describes the work that exists only in a run's snapshots, and how to get it. It returns "" if there is none.
// all holds the runs of the same workspace.
func (p *pruner) waiting(store *snapshot.Store, r *Record, all []*storedRun) string {
	id := r.Start.Run
	next := successors(r, all)
	var agents []string
	for agent, set := range r.kept {
		// A resumed review starts from the changes of the one before.
		continued := agent == journal.Root && slices.ContainsFunc(next, func(n *Record) bool {
			return n.Start.Policy.Review && n.kept[journal.Root] != nil && n.kept[journal.Root].Base == set.Base
		})
		landed := set.Fate == journal.FateMerged || set.Fate == journal.FateBranched
		if !landed && !continued && r.unapplied(store, set, applies(set, next, all)) {
			agents = append(agents, agent)
		}
	}
	slices.Sort(agents)
	switch {
	case len(pending.Trees(r.state, id)) > 0:
		return fmt.Sprintf("the snapshots that `nestbox resume %s` needs to recover its work", id)
	case slices.Contains(agents, journal.Root):
		return fmt.Sprintf("changes that `nestbox apply %s` merges", id)
	case len(agents) > 0:
		return fmt.Sprintf("the changes of agent %s, which `nestbox diff %s --agent ID` prints",
			truncate.List(agents), id)
	case r.fansOut && !slices.ContainsFunc(next, func(n *Record) bool { return n.fansOut }) && r.hasUnmergedTask(store):
		return fmt.Sprintf("finished tasks that `nestbox resume %s` merges", id)
	}
	return ""
}

// successors returns the runs that resume, undo or apply a run.
func successors(r *Record, all []*storedRun) (next []*Record) {
	for _, other := range all {
		if other.Start.From == r.Start.Run && other.Start.Kind != journal.KindReplay {
			next = append(next, other.Record)
		}
	}
	return next
}

// applies returns the last tree of each apply that came after a change set was made, and has not been undone.
func applies(set *journal.Changes, next []*Record, all []*storedRun) (trees []snapshot.Hash) {
	for _, n := range next {
		after := n.Start.Kind == journal.KindApply && n.Start.Time.After(set.Time)
		if after && n.succeeded() && len(successors(n, all)) == 0 {
			trees = append(trees, pointOf(n.snapshots[len(n.snapshots)-1]).tree)
		}
	}
	return trees
}

func (r *Record) succeeded() bool {
	summary, _, err := audit.Read(journal.Path(r.state, r.Start.Run))
	return err == nil && summary.Status == string(journal.StatusOK) && len(r.snapshots) > 0
}

// unapplied reports whether a change set is still stored, and is neither in the workspace nor in a tree that an apply
// left. In doubt it reports true.
func (r *Record) unapplied(store *snapshot.Store, set *journal.Changes, applied []snapshot.Hash) bool {
	base, baseErr := snapshot.ParseHash(set.Base)
	tree, treeErr := snapshot.ParseHash(set.Tree)
	if baseErr != nil || treeErr != nil {
		return false
	}
	changes, err := store.Diff(base, tree)
	if err != nil || len(changes) == 0 {
		return err != nil && !errors.Is(err, fs.ErrNotExist)
	}
	for _, after := range applied {
		ignored := diff.IgnoredIn(store, r.ignoreRules(store), base, after, tree)
		merged, err := diff.Merge(store, base, after, tree, ignored)
		if err == nil && len(merged.Conflicts) == 0 && merged.Tree == after {
			return false
		}
	}
	differing, err := store.Conflicts(r.Start.Workspace, snapshot.Empty(), asPresent(changes))
	return err != nil || len(differing) > 0
}

// asPresent returns changes that conflict wherever a directory does not have the result of the given ones.
func asPresent(changes []snapshot.Change) []snapshot.Change {
	present := slices.Clone(changes)
	for i, c := range present {
		present[i].Before = c.After
	}
	return present
}

// hasUnmergedTask reports whether a map was stopped between a task's end and its merge.
func (r *Record) hasUnmergedTask(store *snapshot.Store) bool {
	run, err := transcript.Load(journal.Path(r.state, r.Start.Run))
	if err != nil {
		return true
	}
	for _, task := range run.Tasks {
		tree, err := snapshot.ParseHash(task.Tree)
		if err == nil && !task.Final && task.Tree != run.Map.Base && store.Has(tree) {
			return true
		}
	}
	return false
}

// storesAside reports whether the store has versions of ignored files that the run's merges have set aside. These are
// mostly build output, so they do not keep a run.
func (r *Record) storesAside(store *snapshot.Store) bool {
	return slices.ContainsFunc(r.aside, func(e *journal.Aside) bool {
		tree, err := snapshot.ParseHash(e.Tree)
		return err == nil && tree != snapshot.Empty() && store.Has(tree)
	})
}
