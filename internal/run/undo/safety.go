package undo

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// checkSafe refuses an undo that could take away what is not the run's work.
func (r *Record) checkSafe(p plan, now snapshot.Hash, back []snapshot.Change, staleRefs []string) error {
	changed, err := r.store.Conflicts(r.Start.Workspace, now, back)
	if err != nil {
		return err
	}
	reasons := maps.Clone(p.unsure)
	reasons["these files have changed again since the run"] = changed
	reasons["these have moved again in git since the run"] = staleRefs
	if err := r.addOnlyCopies(reasons, back); err != nil {
		return err
	}
	if text := listByReason(reasons); text != "" {
		// The id matters: after a partial undo, a bare --force would go on with that instead of reverting it.
		return ConflictError(text + "Nothing was undone. " + r.forceCommand(p) +
			" undoes it all the same, and that can be undone too")
	}
	return nil
}

// addOnlyCopies adds the reasons to think that an undo would take away the only copy of what no snapshot covers.
func (r *Record) addOnlyCopies(reasons map[string][]string, back []snapshot.Change) error {
	// What the run has moved out of a directory that no snapshot covers looks new, and would be deleted.
	if slices.ContainsFunc(back, func(c snapshot.Change) bool { return c.After.Kind == snapshot.Absent }) {
		const why = "these were too large to be covered and are gone, so the run's new files may be their only copy"
		reasons[why] = append(reasons[why], r.vanished()...)
	}
	const derived = "these seem to come from files that were too large to be covered and are gone, " +
		"so this may be their only copy"
	alike, err := r.fromUncovered(back)
	reasons[derived] = append(reasons[derived], alike...)
	return err
}

func (r *Record) leftOut() []string {
	if len(r.snapshots) == 0 {
		return nil
	}
	return r.snapshots[0].LeftOut
}

func (r *Record) vanished() []string {
	return slices.DeleteFunc(slices.Clone(r.leftOut()), func(left string) bool {
		_, err := os.Lstat(filepath.Join(r.Start.Workspace, left))
		return err == nil
	})
}

// fromUncovered returns the files that an undo would delete or overwrite, and that look like an uncovered file which is
// gone: the same file under another name, one of the same size, or a new one of that name, perhaps with a suffix.
func (r *Record) fromUncovered(back []snapshot.Change) ([]string, error) {
	if len(r.snapshots) == 0 || r.snapshots[0].Inventory == "" {
		return nil, nil
	}
	uncovered, err := r.store.Inventory(hashOf(r.snapshots[0].Inventory))
	if err != nil {
		return nil, err
	}
	inodes, sizes, names := map[uint64]bool{}, map[int64]bool{}, map[string]bool{}
	for _, file := range uncovered {
		if _, err := os.Lstat(filepath.Join(r.Start.Workspace, file.Path)); err != nil && file.Size > 0 {
			inodes[file.Inode], sizes[file.Size], names[path.Base(file.Path)] = true, true, true
		}
	}
	var alike []string
	for _, c := range back {
		if c.Before.Kind != snapshot.File || len(names) == 0 {
			continue
		}
		file, name := filepath.Join(r.Start.Workspace, c.Path), path.Base(c.Path)
		// A new file may have been given the inode of one that was deleted.
		stamp, _ := safefs.Lstat(file)
		born, _ := safefs.Born(file)
		moved := inodes[stamp.Inode] && born.Before(r.Start.Time)
		named := c.After.Kind != snapshot.File && (names[name] || names[strings.TrimSuffix(name, path.Ext(name))])
		if moved || named || sizes[c.Before.Size] {
			alike = append(alike, c.Path)
		}
	}
	return alike, nil
}
