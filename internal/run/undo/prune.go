package undo

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Prune removes the snapshots of runs older than maxAge, and then the oldest of each workspace until its store
// holds at most maxBytes. It passes over a workspace with a live run, and returns the bytes freed.
func Prune(state string, maxAge time.Duration, maxBytes int64) (freed int64, err error) {
	ids, err := journal.IDs(state)
	if err != nil {
		return 0, err
	}
	var recent []*Record
	for _, id := range ids {
		if info, err := os.Stat(journal.Path(state, id)); err != nil || time.Since(info.ModTime()) > maxAge {
			continue
		}
		if r, err := Load(state, id); err == nil {
			recent = append(recent, r)
		}
	}
	slices.SortFunc(recent, func(a, b *Record) int { return b.Start.Time.Compare(a.Start.Time) })
	keep := map[string][][]snapshot.Hash{}
	for _, r := range recent {
		dir := appdir.OfWorkspace(state, r.Start.Workspace)
		keep[dir] = append(keep[dir], r.trees())
	}
	entries, _ := os.ReadDir(filepath.Dir(appdir.OfWorkspace(state, "")))
	var problems []error
	for _, entry := range entries {
		dir := filepath.Join(filepath.Dir(appdir.OfWorkspace(state, "")), entry.Name())
		store, err := snapshot.Open(dir)
		if err == nil {
			var bytes int64
			_, bytes, err = store.Prune(keep[dir], maxBytes)
			freed, err = freed+bytes, errors.Join(err, store.Close())
		}
		if !errors.Is(err, snapshot.ErrBusy) {
			problems = append(problems, err)
		}
	}
	return freed, errors.Join(problems...)
}

func (r *Record) trees() []snapshot.Hash {
	names := slices.Clone(r.taskTrees)
	for _, s := range r.snapshots {
		names = append(names, s.Tree, s.Before, s.Intended)
	}
	for _, kept := range r.kept {
		names = append(names, kept.Base, kept.Tree)
	}
	var trees []snapshot.Hash
	for _, name := range names {
		if tree, err := snapshot.ParseHash(name); err == nil {
			trees = append(trees, tree)
		}
	}
	return trees
}
