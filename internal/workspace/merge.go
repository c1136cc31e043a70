package workspace

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mtime"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/txn"
)

// ConflictError names the paths that kept a change set from being applied. Nothing was changed.
type ConflictError = txn.ConflictError

// Merge is the merging of the untrusted changes from Base to Tree into some workspace.
type Merge struct {
	Store      *snapshot.Store
	Base, Tree snapshot.Hash
	// Protected holds the paths that it must not write. A change to one is a conflict, unless the path is ignored.
	Protected []string
	// Rules are those of the start of the run that made the changes.
	Rules *ignore.Rules

	// Aside is set by Changes, as in diff.Merged.
	Aside   []snapshot.Change
	ignored diff.Ignored
}

// Changes returns what the merge changes in a workspace that holds the tree ours.
func (m *Merge) Changes(ours snapshot.Hash) ([]snapshot.Change, error) {
	m.ignored = diff.IgnoredIn(m.Store, m.Rules, m.Base, ours, m.Tree)
	theirs, refused, err := m.withoutProtected()
	if err != nil {
		return nil, err
	}
	merged, err := diff.Merge(m.Store, m.Base, ours, theirs, m.ignored)
	if err != nil {
		return nil, err
	}
	if len(merged.Conflicts) > 0 {
		return nil, &ConflictError{Paths: merged.Conflicts}
	}
	m.Aside = slices.Concat(merged.Aside, diff.Contents(refused))
	return m.Store.Diff(ours, merged.Tree)
}

// withoutProtected returns Tree without its changes to protected paths, and those changes. All of them must be to
// ignored files, or remove a directory that only such files keep in place.
func (m *Merge) withoutProtected() (snapshot.Hash, []snapshot.Change, error) {
	changes, err := m.Store.Diff(m.Base, m.Tree)
	if err != nil {
		return m.Tree, nil, err
	}
	allowed, refused := splitRefused(changes, m.Protected)
	if len(refused) == 0 {
		return m.Tree, nil, nil
	}
	var conflicts []string
	for _, c := range m.ignored.Others(refused) {
		heldByIgnored := c.Before.Kind == snapshot.Dir && c.After.Kind == snapshot.Absent &&
			!slices.ContainsFunc(m.Protected, func(path string) bool {
				return (locate.Within(path, c.Path) || locate.Within(c.Path, path)) && !m.ignored(path, true)
			})
		if !heldByIgnored {
			conflicts = append(conflicts, c.Path)
		}
	}
	if len(conflicts) > 0 {
		return m.Tree, nil, &ConflictError{Paths: conflicts}
	}
	tree, err := m.Store.Edit(m.Base, allowed)
	return tree, refused, err
}

// splitRefused returns the changes that a merge may make, and those that it may not.
func splitRefused(changes []snapshot.Change, protected []string) (allowed, refused []snapshot.Change) {
	paths := snapshot.Refused(changes, snapshot.ApplyOptions{Protected: protected})
	slices.Sort(paths)
	for _, c := range changes {
		if _, found := slices.BinarySearch(paths, c.Path); found {
			refused = append(refused, c)
		} else {
			allowed = append(allowed, c)
		}
	}
	return allowed, refused
}

// spare reports whether err is a conflict only in ignored files, as when a program wrote one during the merge. The next
// try then leaves them alone.
func (m *Merge) spare(err error) bool {
	conflict, ok := errors.AsType[*ConflictError](err)
	if !ok || slices.ContainsFunc(conflict.Paths, func(path string) bool {
		return !m.ignored(path, false) || slices.Contains(m.Protected, path)
	}) {
		return false
	}
	m.Protected = slices.Concat(m.Protected, conflict.Paths)
	return true
}

// times returns the modification times for what Changes has returned.
func (m *Merge) times(target mtime.Version, changes []snapshot.Change, skew time.Duration) (mtime.Plan, error) {
	return mtime.Choose(m.Store, mtime.Write{
		Changes: changes, Target: target, Origin: mtime.VersionOf(m.Store, m.Tree), Ignored: m.ignored, Skew: skew,
	})
}

// Job returns the transaction that merges into the user's directory. The caller adds how to Read that.
func (m *Merge) Job() txn.Job {
	return txn.Job{
		Name: fmt.Sprintf("merge %s %s", m.Base, m.Tree), Options: snapshot.ApplyOptions{Protected: m.Protected},
		Plan: func(state txn.State) (snapshot.Hash, error) {
			changes, err := m.Changes(state.Origin)
			if err != nil {
				return state.Now, err
			}
			return m.Store.Edit(state.Origin, changes)
		},
		Times: func(now mtime.Version, changes []snapshot.Change) (mtime.Plan, error) {
			return m.times(now, changes, 0)
		},
	}
}
