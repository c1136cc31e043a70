package workspace

import (
	"fmt"

	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/txn"
)

// ConflictError names the paths that kept a change set from being applied. Nothing was changed.
type ConflictError = txn.ConflictError

// Merge returns the changes that bring those from base to theirs into ours. A change to a protected path is a conflict.
func Merge(store *snapshot.Store, base, ours, theirs snapshot.Hash, protected []string) ([]snapshot.Change, error) {
	changes, err := store.Diff(base, theirs)
	if err != nil {
		return nil, err
	}
	if refused := snapshot.Refused(changes, snapshot.ApplyOptions{Protected: protected}); len(refused) > 0 {
		return nil, &ConflictError{Paths: refused}
	}
	merged, conflicts, err := diff.Merge(store, base, ours, theirs)
	if err != nil {
		return nil, err
	}
	if len(conflicts) > 0 {
		return nil, &ConflictError{Paths: conflicts}
	}
	return store.Diff(ours, merged)
}

// MergeJob returns the transaction that merges the untrusted changes from base to tree into the user's directory. The
// caller adds how to Read that. plan returns the changes to the tree that it is given.
func MergeJob(store *snapshot.Store, base, tree snapshot.Hash, protected []string, plan Plan) txn.Job {
	return txn.Job{
		Name: fmt.Sprintf("merge %s %s", base, tree), Options: snapshot.ApplyOptions{Protected: protected},
		Plan: func(state txn.State) (snapshot.Hash, error) {
			changes, err := plan(state.Origin)
			if err != nil {
				return state.Now, err
			}
			return store.Edit(state.Origin, changes)
		},
	}
}

// Plan works out a merge: it returns the changes to make to ours.
type Plan func(ours snapshot.Hash) ([]snapshot.Change, error)
