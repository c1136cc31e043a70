package mask

import (
	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// index is what a repository tracks.
type index struct {
	path  string
	stamp safefs.Stamp
	files map[string]bool
}

// stampAt returns the zero stamp for a file that is missing.
func stampAt(path string) safefs.Stamp {
	st, _ := safefs.Lstat(path)
	return st.Content()
}

// isTracked asks the index of the nearest repository that was there at the start. A command could have written
// any other.
func (t *Tracker) isTracked(path string) bool {
	tree := t.options.Workspace.RepositoryOf(path)
	if tree == "" {
		return false
	}
	found, ok := t.indexes[tree]
	if !ok {
		found.path = locate.IndexOf(tree)
		found.stamp = stampAt(found.path)
		var err error
		if found.files, err = locate.TrackedFiles(found.path); err != nil {
			t.warn(found.path + " cannot be read in full, so tracked files may be masked too; " +
				"--unmask those that commands need")
		}
		t.indexes[tree] = found
	}
	return found.files[path[len(tree)+1:]]
}

func (t *Tracker) dropChangedIndexes() (dropped bool) {
	for tree, found := range t.indexes {
		if stampAt(found.path) != found.stamp {
			delete(t.indexes, tree)
			dropped = true
		}
	}
	return dropped
}
