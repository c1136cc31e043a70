package pending

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
)

// Waiting is the work that a run has left in its sandbox.
type Waiting struct {
	Run string
	// Workspace is empty if the run's directory cannot be read.
	Workspace string
	Items     []Item
	path      string
	// inVolumes is set if any of the work is on the engine.
	inVolumes bool
}

// waiting returns the items that may hold something new, or nil. What cannot be read counts as waiting.
func (d *Dir) waiting() *Waiting {
	items, err := d.Items()
	items = slices.DeleteFunc(items, d.unchanged)
	// An origin without a workspace was being written when the run was killed, before it could hold anything.
	if len(items) == 0 && err == nil && (d.unreadable == nil || d.Origin.Workspace == "") {
		return nil
	}
	claims, _ := os.ReadDir(filepath.Join(d.path, onEngine))
	return &Waiting{
		Run: d.Run, Workspace: d.Origin.Workspace, Items: items, path: d.path, inVolumes: len(claims) > 0,
	}
}

// Has reports whether an item is waiting. w may be nil.
func (w *Waiting) Has(item Item) bool { return w != nil && slices.Contains(w.Items, item) }

// What names the work and its place.
func (w *Waiting) What() string {
	var parts []string
	if w.Has(Item{journal.Root, Changes}) {
		parts = append(parts, "the changes in its copy of the workspace")
	}
	if w.Has(Item{journal.Root, Commits}) {
		parts = append(parts, "what it did in git")
	}
	var agents []string
	for _, item := range w.Items {
		if item.Agent != journal.Root && !slices.Contains(agents, item.Agent) {
			agents = append(agents, item.Agent)
		}
	}
	if len(agents) > 0 {
		parts = append(parts, "the work of private agents ("+truncate.List(agents)+")")
	}
	if len(parts) == 0 {
		parts = []string{"work that this nestbox cannot read"}
	}
	place := w.path
	if w.inVolumes {
		place += " and the engine's volumes nestbox-" + w.Run + "-*"
	}
	return strings.Join(parts, ", and ") + " (in " + place + ")"
}

// String tells the user what is waiting, and how to get it.
func (w *Waiting) String() string {
	how := fmt.Sprintf("`nestbox resume %s` recovers it", w.Run)
	switch {
	case w.Has(Item{journal.Root, Changes}):
		how += ", as do `nestbox diff` and `nestbox apply` with that id"
	case slices.ContainsFunc(w.Items, func(item Item) bool { return item.Kind == Changes }):
		how += fmt.Sprintf(", as does `nestbox diff %s --agent ID`", w.Run)
	}
	return fmt.Sprintf("run %s has work waiting: %s; %s", w.Run, w.What(), how)
}

// Of returns what a run that is over has left waiting, or nil.
func Of(state, run string) *Waiting {
	if !journal.LooksLikeID(run) || journal.Live(journal.Path(state, run)) {
		return nil
	}
	d := New(state, run, Origin{})
	d.readOrigin()
	return d.waiting()
}

// Sweep removes the directories of dead runs that hold nothing new, and returns what is waiting in the others. If
// discard is not nil and returns true, it removes that too, which leaves the volumes to the engine's next sweep.
func Sweep(state string, discard func(*Waiting) bool) (all []*Waiting, err error) {
	entries, err := os.ReadDir(Root(state))
	problems := []error{ignoreMissing(err)}
	for _, entry := range entries {
		if !entry.IsDir() || !journal.LooksLikeID(entry.Name()) {
			continue
		}
		waiting, err := visit(state, entry.Name(), discard)
		problems = append(problems, err)
		if waiting != nil {
			all = append(all, waiting)
		}
	}
	return all, errors.Join(problems...)
}

// visit sweeps one run's directory, unless it is in use.
func visit(state, run string, discard func(*Waiting) bool) (*Waiting, error) {
	d := New(state, run, Origin{})
	if journal.Live(journal.Path(state, run)) {
		return nil, nil
	}
	lock := flock.New(d.path + ".lock")
	defer lock.Close()
	if free, err := lock.TryLock(); !free {
		return nil, err
	}
	d.readOrigin()
	if waiting := d.waiting(); waiting != nil && (discard == nil || !discard(waiting)) {
		return waiting, nil
	}
	return nil, d.remove()
}
