package undo

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mtime"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/txn"
)

// maxAsidePaths is how many paths an Aside event names.
const maxAsidePaths = 100

// DescribeAside stores the versions of files that are set aside, and returns their event.
func DescribeAside(store *snapshot.Store, aside []snapshot.Change) (*journal.Aside, error) {
	tree, err := store.Edit(snapshot.Empty(), aside)
	if err != nil {
		return nil, err
	}
	paths := diff.Files(aside)
	event := &journal.Aside{Tree: tree.String(), Count: len(paths), Paths: paths[:min(len(paths), maxAsidePaths)]}
	// The tree is on disk before the record that names it.
	return event, store.Sync()
}

// ignoreRules returns the rules of the run's start. For a run that has none on record it returns those of today.
func (r *Record) ignoreRules(store *snapshot.Store) *ignore.Rules {
	if r.rules != nil {
		if rules, err := workspace.LoadRules(store, hashOf(r.rules.Tree)); err == nil {
			return rules
		}
	}
	w, err := locate.Find(r.Start.Workspace)
	if err != nil {
		return nil
	}
	return ignore.Read(w, ignore.UserSettings(w))
}

// undoTimes returns what chooses the modification times for an undo to the end of a step, or to the start for step 0.
func (r *Record) undoTimes(step int) txn.Times {
	return func(now mtime.Version, changes []snapshot.Change) (mtime.Plan, error) {
		origin := snapshot.Empty()
		for i, s := range r.snapshots {
			if i == 0 || step > 0 && s.Step <= step {
				origin = hashOf(s.Tree)
			}
		}
		return mtime.Choose(r.store, mtime.Write{
			Changes: changes, Target: now, Origin: mtime.VersionOf(r.store, origin),
			Ignored: diff.IgnoredIn(r.store, r.ignoreRules(r.store), origin, now.Tree),
		})
	}
}

// MayHaveAside reports whether a merge has set ignored files aside, or an apply of the root's changes can have.
func (r *Record) MayHaveAside() bool { return len(r.aside) > 0 || r.Keeps() }

// setAside returns the changes that write the versions of ignored files which an agent's merges have set aside. For
// changes that were kept for an apply, it adds what that would set aside today.
func (r *Record) setAside(ctx context.Context, agent string) ([]snapshot.Change, error) {
	id, all := agentOrRoot(agent), map[string]snapshot.Change{}
	add := func(changes []snapshot.Change) {
		for _, c := range diff.Contents(changes) {
			all[c.Path] = snapshot.Change{Path: c.Path, After: c.After}
		}
	}
	if r.kept[id] == nil && !slices.ContainsFunc(r.aside, func(e *journal.Aside) bool { return e.Agent == id }) {
		return nil, UsageError(fmt.Sprintf("run %s has set aside no files of agent %s%s",
			r.Start.Run, id, r.agentsWithAside()))
	}
	for _, e := range r.aside {
		if e.Agent == id {
			changes, err := r.store.Diff(snapshot.Empty(), hashOf(e.Tree))
			if err != nil {
				return nil, err
			}
			add(changes)
		}
	}
	if kept := r.kept[id]; kept != nil && kept.Fate != journal.FateMerged {
		merge, own, _, err := r.prepareApply(agent)
		if err != nil {
			return nil, err
		}
		now, err := own.read(ctx, nil)
		if err == nil {
			_, err = merge.Changes(now)
		}
		if err != nil {
			return nil, explainConflict(err)
		}
		add(merge.Aside)
	}
	return snapshot.SortChanges(all), nil
}

func (r *Record) agentsWithAside() string {
	var ids []string
	for _, e := range r.aside {
		if e.Agent != journal.Root {
			ids = append(ids, e.Agent)
		}
	}
	return agentHint(ids)
}

// ApplyAside writes the versions of ignored files that were set aside over those in the user's workspace, in a run of
// its own.
func (r *Record) ApplyAside(ctx context.Context, agent string, show func(journal.Event)) error {
	aside, err := r.setAside(ctx, agent)
	if err != nil {
		return err
	}
	w, err := locate.Find(r.Start.Workspace)
	if err != nil {
		return err
	}
	protected := slices.Concat(r.skipped(), r.everMasked(), workspace.Relative(w.Root, w.Git))
	if kept := r.kept[agentOrRoot(agent)]; kept != nil {
		protected = append(protected, kept.Protected...)
	}
	for _, e := range r.aside {
		protected = append(protected, e.Protected...)
	}
	own := &ownRun{of: r, kind: journal.KindApply, changes: aside, skip: protected, show: show}
	options := snapshot.ApplyOptions{Protected: protected}
	return own.run(ctx, w, txn.Job{
		Name: fmt.Sprintf("aside %s %s", r.Start.Run, agent), Options: options,
		Plan: func(state txn.State) (snapshot.Hash, error) {
			blocked := slices.Concat(snapshot.Refused(aside, options), inTheWay(r.store.Finder(state.Now), aside))
			if len(blocked) > 0 {
				return state.Now, &workspace.ConflictError{Paths: blocked}
			}
			return r.store.Edit(state.Now, aside)
		},
		// With no origin, the files are older than every source.
		Times: func(now mtime.Version, changes []snapshot.Change) (mtime.Plan, error) {
			return mtime.Choose(r.store, mtime.Write{
				Changes: changes, Target: now, Origin: mtime.Version{Tree: snapshot.Empty()},
				Ignored: diff.IgnoredIn(r.store, r.ignoreRules(r.store), now.Tree),
			})
		},
	})
}

// inTheWay returns the paths of the files that would replace a directory, or need one where there is something else.
func inTheWay(tree *snapshot.Finder, files []snapshot.Change) []string {
	var blocked []string
	for _, c := range files {
		fits := tree.Find(c.Path).Kind != snapshot.Dir
		for dir := path.Dir(c.Path); dir != "." && fits; dir = path.Dir(dir) {
			fits = tree.Find(dir).Kind == snapshot.Dir || tree.Find(dir).Kind == snapshot.Absent
		}
		if !fits {
			blocked = append(blocked, c.Path)
		}
	}
	return blocked
}
