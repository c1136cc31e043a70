package undo

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// clockSlack covers the difference between a file's time and an event's.
const clockSlack = 2 * time.Second

// Announce says that a run is at work in a workspace until leave is called, and returns the others that are. A
// journal alone does not tell when its run was killed.
func Announce(state, root, run string) (others []string, leave func()) {
	dir := filepath.Join(appdir.OfWorkspace(state, root), "live")
	// Without the mark, only the overlap with a run that is later killed can go unnoticed.
	_ = os.MkdirAll(dir, 0o700)
	_ = os.WriteFile(filepath.Join(dir, run), nil, 0o600)
	marks, _ := os.ReadDir(dir)
	for _, mark := range marks {
		if !journal.Live(journal.Path(state, mark.Name())) {
			_ = os.Remove(filepath.Join(dir, mark.Name()))
		} else if mark.Name() != run {
			others = append(others, mark.Name())
		}
	}
	return others, func() { _ = os.Remove(filepath.Join(dir, run)) }
}

func doubtAbout(from, to *journal.Snapshot, others []*Record) string {
	if to.At == "" {
		return "the run was killed, so the changes to these files may have been made after it"
	}
	overlaps := func(s span) bool { return s.from.Before(to.Time) && (s.open || s.to.After(from.Began)) }
	for _, other := range others {
		if slices.ContainsFunc(other.busy, overlaps) {
			return "run " + other.Start.Run + " worked here at the same time, so the changes to these files may be its"
		}
	}
	return ""
}

// otherWriters returns the runs in the same directories that lived at some time after this run began.
func (r *Record) otherWriters() []*Record {
	ids, _ := journal.IDs(r.state)
	var others []*Record
	for _, id := range ids {
		beside := len(r.snapshots) > 0 && slices.Contains(r.snapshots[0].Beside, id)
		info, err := os.Stat(journal.Path(r.state, id))
		if err != nil || id == r.Start.Run || !beside && info.ModTime().Add(clockSlack).Before(r.Start.Time) {
			continue
		}
		start := journal.StartOf(r.state, id)
		ours := r.Start.Workspace
		if start == nil || !locate.Within(start.Workspace, ours) && !locate.Within(ours, start.Workspace) {
			continue
		}
		other, err := Load(r.state, id)
		if err != nil {
			continue
		}
		// A run that was dead when this one began has no command that is still open.
		for i := range other.busy {
			other.busy[i].open = other.busy[i].open && (beside || start.Time.After(r.Start.Time))
		}
		others = append(others, other)
	}
	return others
}
