// Package relocate lets runs follow a workspace that was renamed or moved.
//
// What nestbox keeps of a workspace is filed under its path. Once a directory is known to be the one in which runs
// worked under another path, this package gives the new path their snapshots and masks, and then notes the new path
// beside each journal. Every other package therefore sees runs that belong where the directory is. Each step can be
// repeated, so the next command finishes a move that a kill interrupted.
package relocate

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mask"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/txn"
)

// directory is a workspace as its runs knew it. The identity is "" where they recorded none.
type directory struct{ root, identity string }

// gone reports that there is no directory at the path. A link to one does not count.
func (d directory) gone() bool {
	resolved, err := locate.Resolve(d.root)
	if err != nil {
		return !errors.Is(err, os.ErrPermission)
	}
	info, err := os.Stat(resolved)
	return resolved != d.root || err == nil && !info.IsDir()
}

// inPlace reports that the path still leads to this very directory.
func (d directory) inPlace() bool { return !d.gone() && locate.Identity(d.root) == d.identity }

// findIn returns the directory's path if it is an entry of one of the parents, and otherwise "".
func (d directory) findIn(parents ...string) string {
	if d.identity == "" {
		return ""
	}
	for _, parent := range parents {
		entries, _ := os.ReadDir(parent)
		for _, entry := range entries {
			path := filepath.Join(parent, entry.Name())
			if entry.IsDir() && locate.Identity(path) == d.identity {
				path, _ = locate.Resolve(path)
				return path
			}
		}
	}
	return ""
}

// runsByDirectory returns the ids of all runs whose start can be read.
func runsByDirectory(state string) (map[directory][]string, error) {
	ids, err := journal.IDs(state)
	starts := map[string]*journal.RunStart{}
	for _, id := range ids {
		if start := journal.StartOf(state, id); start != nil {
			starts[id] = start
		}
	}
	runs := map[directory][]string{}
	for id, start := range starts {
		// An undo or an apply belongs with the run that it is about. The bound is for journals that name each other.
		for range len(starts) {
			from := starts[start.From]
			if start.Identity != "" || from == nil || from.Workspace != start.Workspace {
				break
			}
			start = from
		}
		dir := directory{start.Workspace, start.Identity}
		runs[dir] = append(runs[dir], id)
	}
	return runs, err
}

// Follow brings to root the runs that are certain to have worked in that very directory under another path. It also
// sends away those whose directory was renamed to make room for this one. say is told of each move.
func Follow(state, root string, say func(string)) error {
	runs, err := runsByDirectory(state)
	here := locate.Identity(root)
	targets := map[directory]string{}
	for dir := range runs {
		switch {
		case dir.root == root:
			if dir.identity != here {
				targets[dir] = dir.findIn(filepath.Dir(root))
			}
		case dir.identity != "":
			if dir.identity == here && !dir.inPlace() {
				targets[dir] = root
			}
		case dir.gone():
			laterRuns := runs[directory{dir.root, here}]
			if here != "" && len(laterRuns) > 0 || renamed(state, dir, root) {
				targets[dir] = root
			}
		}
	}
	maps.DeleteFunc(targets, func(dir directory, to string) bool { return to == "" || anyLive(state, runs[dir]) })
	for dir, to := range targets {
		err = errors.Join(err, move(state, runs[dir], dir.root, to, say))
	}
	return err
}

func renamed(state string, dir directory, root string) bool {
	return snapshot.Renamed(appdir.OfWorkspace(state, dir.root), dir.root, root)
}

func anyLive(state string, ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return journal.Live(journal.Path(state, id)) })
}

// Arrive is Follow for the start of a run. It reads no journal unless a run has started in this directory under another
// path.
func Arrive(state, root string, say func(string)) error {
	identity := locate.Identity(root)
	if identity == "" {
		return nil
	}
	note := filepath.Join(state, "directories", identity)
	last, err := os.ReadFile(note)
	if string(last) == root {
		return nil
	}
	if err == nil {
		if err := Follow(state, root, say); err != nil {
			return err
		}
	}
	// Without the note, only the masks of earlier runs are late to follow the next move.
	_ = os.MkdirAll(filepath.Dir(note), 0o700)
	_ = os.WriteFile(note, []byte(root), 0o600)
	return nil
}

func move(state string, ids []string, from, to string, say func(string)) error {
	oldState, newState := appdir.OfWorkspace(state, from), appdir.OfWorkspace(state, to)
	err := errors.Join(
		mask.MoveMemory(mask.MemoryIn(oldState), mask.MemoryIn(newState), from, to),
		txn.MovePending(oldState, newState))
	if err == nil {
		err = withStore(oldState, func(old *snapshot.Store) error {
			return withStore(newState, func(store *snapshot.Store) error {
				if err := store.Adopt(old); err != nil {
					return err
				}
				// The open stores keep `nestbox clean` from taking the objects for nobody's.
				if err := relocateAll(state, ids, to); err != nil {
					return err
				}
				// This takes away the stat cache, by which a move that is cut short would be recognised again.
				return store.TakeOver(old, from, to)
			})
		})
	}
	if err != nil {
		return fmt.Errorf("cannot bring the runs of %s to %s: %w", from, to, err)
	}
	say(fmt.Sprintf("%s has moved to %s, and its runs go with it", from, to))
	return nil
}

func relocateAll(state string, ids []string, root string) error {
	identity := locate.Identity(root)
	for _, id := range ids {
		if err := journal.Relocate(state, id, root, identity); err != nil {
			return err
		}
	}
	return nil
}

func withStore(workspaceState string, use func(*snapshot.Store) error) error {
	store, err := snapshot.Open(workspaceState)
	if err != nil {
		return err
	}
	return errors.Join(use(store), store.Close())
}
