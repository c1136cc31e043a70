package undo

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// checkSafe refuses an undo that could take away what is not the run's work.
func (r *Record) checkSafe(p plan, back []snapshot.Change, staleRefs []string) error {
	changed, err := r.store.Conflicts(r.Start.Workspace, back)
	if err != nil {
		return err
	}
	reasons := maps.Clone(p.unsure)
	reasons["these files have changed again since the run"] = changed
	reasons["these have moved again in git since the run"] = staleRefs
	// What the run has moved out of a directory that no snapshot covers looks new, and would be deleted.
	if slices.ContainsFunc(back, func(c snapshot.Change) bool { return c.After.Kind == snapshot.Absent }) {
		const why = "these were too large to be covered and are gone, so the run's new files may be their only copy"
		reasons[why] = r.vanished()
	}
	if old := r.olderThanRun(back); len(old) > 0 && slices.ContainsFunc(r.leftOut(), r.hasLostEntries) {
		reasons["these seem to come from what is too large to be covered, so this may be their only copy"] = old
	}
	if text := listByReason(reasons); text != "" {
		return ConflictError(text + "Nothing was undone. --force undoes it all the same, and that can be undone too")
	}
	return nil
}

func (r *Record) leftOut() []string {
	if len(r.snapshots) == 0 {
		return nil
	}
	return r.snapshots[0].LeftOut
}

func (r *Record) vanished() []string {
	return slices.DeleteFunc(slices.Clone(r.leftOut()), func(path string) bool {
		_, err := os.Lstat(filepath.Join(r.Start.Workspace, path))
		return err == nil
	})
}

// olderThanRun returns the files that an undo would delete or overwrite although the run has not made them, and whose
// content it puts nowhere else.
func (r *Record) olderThanRun(back []snapshot.Change) []string {
	if len(r.leftOut()) == 0 {
		return nil
	}
	restored := map[snapshot.Hash]bool{}
	for _, c := range back {
		restored[c.After.Hash] = true
	}
	var old []string
	for _, c := range back {
		if c.Before.Kind != snapshot.File || restored[c.Before.Hash] {
			continue
		}
		path := filepath.Join(r.Start.Workspace, c.Path)
		born, err := safefs.Born(path)
		stamp, statErr := safefs.Lstat(path)
		// A file that was there before and has been written since was edited in place.
		edited := c.After.Kind == snapshot.File && !stamp.ModTime().Before(r.Start.Time)
		if err == nil && statErr == nil && born.Before(r.Start.Time) && !edited {
			old = append(old, c.Path)
		}
	}
	return old
}

// hasLostEntries reports whether anything may have left a path that is not covered since the run began.
func (r *Record) hasLostEntries(leftOut string) (lost bool) {
	top := filepath.Join(r.Start.Workspace, leftOut)
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			return nil
		}
		stamp, statErr := safefs.Lstat(path)
		lost = err != nil || statErr != nil || !stamp.SettledAt(r.Start.Time)
		if lost {
			return filepath.SkipAll
		}
		return nil
	})
	return lost
}
