package workspace

import (
	"fmt"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// ConflictError names the paths that kept a change set from being applied. Nothing was changed.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("conflict in %s; nothing was merged", truncate.List(e.Paths))
}

// Merge returns the changes that bring those from base to theirs into ours. A change to a protected path is a conflict.
func Merge(store *snapshot.Store, base, ours, theirs snapshot.Hash, protected []string) ([]snapshot.Change, error) {
	changes, err := store.Diff(base, theirs)
	if err != nil {
		return nil, err
	}
	if refused := snapshot.Refused(changes, snapshot.ApplyOptions{Protected: protected}); len(refused) > 0 {
		return nil, &ConflictError{refused}
	}
	merged, conflicts, err := diff.Merge(store, base, ours, theirs)
	if err != nil {
		return nil, err
	}
	if len(conflicts) > 0 {
		return nil, &ConflictError{conflicts}
	}
	return store.Diff(ours, merged)
}

// Write applies untrusted changes to the user's directory, unless a path has changed since they were worked out.
func Write(store *snapshot.Store, to *locate.Workspace, changes []snapshot.Change, protected []string) error {
	conflicts, err := store.Conflicts(to.Root, changes)
	if err != nil {
		return err
	}
	if len(conflicts) > 0 {
		return &ConflictError{conflicts}
	}
	return store.Apply(to.Root, changes, snapshot.ApplyOptions{UID: to.UID, GID: to.GID, Protected: protected})
}
