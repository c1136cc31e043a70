package relocate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Settle is Follow for a command that names a run. If claimed is set, the user has said that root is the run's
// workspace. That is believed where nothing speaks against it, as after a move to another file system, and is an error
// otherwise.
func Settle(state, id, root string, claimed bool, say func(string)) error {
	start := journal.StartOf(state, id)
	if start == nil || (directory{start.Workspace, start.Identity}).inPlace() && start.Workspace == root {
		return nil
	}
	if Replaced(start) {
		if err := Follow(state, start.Workspace, say); err != nil {
			return err
		}
	}
	if err := Follow(state, root, say); err != nil || !claimed {
		return err
	}
	runs, err := runsByDirectory(state)
	for dir, ids := range runs {
		if !slices.Contains(ids, id) || dir.root == root || !dir.gone() && locate.Within(root, dir.root) {
			continue
		}
		if dir.identity != "" && dir.gone() {
			ids = slices.Concat(ids, runs[directory{root: dir.root}])
		}
		if err := checkClaim(state, id, dir, root); err != nil {
			return err
		}
		if anyLive(state, ids) {
			return fmt.Errorf("a run is still going in what was %s; wait for it, or stop it", dir.root)
		}
		return move(state, ids, dir.root, root, say)
	}
	return err
}

// ClaimJournal is Settle with a claim, for the run of a journal. It does nothing for one outside a state directory.
func ClaimJournal(path, root string) error {
	dir := filepath.Dir(path)
	state, id := filepath.Dir(filepath.Dir(dir)), filepath.Base(dir)
	if journal.Path(state, id) != filepath.Clean(path) {
		return nil
	}
	return Settle(state, id, root, true, func(string) {})
}

// Gone reports that there is no directory at the path of a run's workspace.
func Gone(start *journal.RunStart) bool { return directory{root: start.Workspace}.gone() }

// Replaced reports that another directory has the path of a run's workspace, such as a new clone or a restored backup.
func Replaced(start *journal.RunStart) bool {
	dir := directory{start.Workspace, start.Identity}
	return dir.identity != "" && !dir.gone() && !dir.inPlace()
}

func checkClaim(state, id string, dir directory, root string) error {
	if !dir.gone() && (dir.identity != "" || !renamed(state, dir, root)) {
		return fmt.Errorf("run %s worked in %s, and goes on there; leave out -C", id, dir.root)
	}
	if now := dir.findIn(filepath.Dir(dir.root), filepath.Dir(root)); now != "" && now != root {
		return fmt.Errorf("run %s worked in %s, which has moved to %s; give that to -C", id, dir.root, now)
	}
	return withStore(appdir.OfWorkspace(state, dir.root), func(store *snapshot.Store) error {
		trees := outerTrees(journal.Path(state, id))
		fits := func(tree snapshot.Hash) bool { return resembles(store, tree, root) }
		if len(trees) == 0 || slices.ContainsFunc(trees, fits) {
			return nil
		}
		return fmt.Errorf("run %s worked in %s, which is gone, and %s lacks most of its files; "+
			"give -C the directory that it was moved to, or move it back", id, dir.root, root)
	})
}

// outerTrees returns the first and the last tree that a journal has of the workspace.
func outerTrees(path string) (trees []snapshot.Hash) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	for event, err := range journal.Events(file) {
		if err != nil {
			break
		}
		name := ""
		switch e := event.(type) {
		case *journal.Snapshot:
			name = e.Tree
		case *journal.Changes:
			name = e.Base
		}
		if tree, err := snapshot.ParseHash(name); err == nil && len(trees) == 0 {
			trees = []snapshot.Hash{tree, tree}
		} else if _, taken := event.(*journal.Snapshot); err == nil && taken {
			trees[1] = tree
		}
	}
	return trees
}

// sampleSize is about how many of a tree's paths are looked for in a directory.
const sampleSize = 500

// resembles reports whether a directory has more than half of a tree's paths, going by those nearest the top. A tree
// that is pruned speaks against no directory, and an empty one fits only an empty directory.
func resembles(store *snapshot.Store, tree snapshot.Hash, root string) bool {
	if tree == snapshot.Empty() {
		entries, err := os.ReadDir(root)
		return err == nil && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != ".git" })
	}
	queue := []snapshot.Named{{Name: root, Entry: snapshot.Entry{Hash: tree}}}
	paths, found := 0, 0
	for i := 0; i < len(queue) && paths < sampleSize; i++ {
		entries, _ := store.Tree(queue[i].Hash)
		for _, entry := range entries {
			entry.Name = filepath.Join(queue[i].Name, entry.Name)
			paths++
			if _, err := os.Lstat(entry.Name); err == nil {
				found++
			}
			if entry.Kind == snapshot.Dir {
				queue = append(queue, entry)
			}
		}
	}
	return paths == 0 || 2*found > paths
}
