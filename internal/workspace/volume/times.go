package volume

import (
	"context"
	"path"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Dates holds modification times by path. A path that no change writes only gets its time.
type Dates = map[string]time.Time

// state is what a container has found in a copy, or was last given to write.
type state struct {
	tree  snapshot.Hash
	times snapshot.Times
	skew  time.Duration
	// leftOut are the ignored paths that were too large to be read.
	leftOut []string
}

func (c *Copy) state() state {
	if last := c.last.Load(); last != nil {
		return *last
	}
	return state{}
}

// Times returns the copy's modification times, as of the last Read or Mirror.
func (c *Copy) Times() snapshot.Times { return c.state().times }

// Skew returns how far the engine's clock was ahead of this machine's at the last Read.
func (c *Copy) Skew() time.Duration { return c.state().skew }

// Mirror applies changes to the copy, and gives all of its files the times.
func (c *Copy) Mirror(ctx context.Context, changes []snapshot.Change, times snapshot.Times) error {
	now := c.state()
	dates, err := datesFor(c.maker.Store, changes, now.times, times)
	if err == nil && len(changes)+len(dates) > 0 {
		err = c.Write(ctx, changes, dates)
	}
	if err == nil {
		now.times = times
		c.last.Store(&now)
	}
	return err
}

// datesFor returns what a directory with the times from needs, together with the changes, to have the times to.
func datesFor(store *snapshot.Store, changes []snapshot.Change, from, to snapshot.Times) (Dates, error) {
	differing, err := store.DiffTimes(from, to)
	dates, timeOf := Dates{}, store.TimeFinder(to)
	add := func(path string, t time.Time) {
		if !t.IsZero() {
			dates[path] = t
		}
	}
	for _, c := range differing {
		add(c.Path, c.After)
	}
	// Every known time differs from none, so there is nothing to add.
	if from == (snapshot.Times{}) {
		return dates, err
	}
	for _, c := range changes {
		add(c.Path, timeOf(c.Path))
		add(path.Dir(c.Path), timeOf(path.Dir(c.Path)))
	}
	return dates, err
}

// similar reports whether a layer is worth reusing for a tree that needs the changes and the dates. An overlay copies
// the whole of a file that only gets another time.
func (l *layer) similar(store *snapshot.Store, changes []snapshot.Change, dates Dates) bool {
	files, bytes := measure(changes)
	if max(files, int64(len(dates))) > max(l.files/reuseShare, reuseChanges) {
		return false
	}
	written, held := map[string]bool{}, store.Finder(l.tree)
	for _, c := range changes {
		written[c.Path] = true
	}
	for path := range dates {
		if !written[path] {
			bytes += held.Find(path).Size
		}
	}
	return bytes <= max(l.bytes/reuseShare, reuseBytes)
}
