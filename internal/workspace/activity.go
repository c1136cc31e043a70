package workspace

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// activity knows when the run could write a directory. With the files' change times, which no program can set, that
// tells the user's changes from the run's, at no cost to a command.
type activity struct {
	mu sync.Mutex
	// spans are those that had not ended when the last snapshot began.
	spans []*span
}

// span is a stretch of time in which the run could write. to is zero until it ends.
type span struct{ from, to time.Time }

func (a *activity) begin() (end func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := &span{from: safefs.Now()}
	a.spans = append(a.spans, s)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		s.to = time.Now()
	}
}

// take returns the spans, the earliest first, and forgets those that ended before a snapshot that began then.
func (a *activity) take(began time.Time) []span {
	a.mu.Lock()
	defer a.mu.Unlock()
	var spans []span
	for _, s := range a.spans {
		spans = append(spans, *s)
	}
	a.spans = slices.DeleteFunc(a.spans, func(s *span) bool { return !s.to.IsZero() && s.to.Before(began) })
	return spans
}

// authorship decides who made the changes between two snapshots. Where the times leave it open, the run did, since undo
// must take back all that the run has done, and can itself be undone.
type authorship struct {
	// since is when the first snapshot began.
	since time.Time
	spans []span
	// changedAt returns a path's change time in the second snapshot. It is nil where those are not by our clock.
	changedAt func(path string) (time.Time, bool)
}

func (a authorship) byUser(c snapshot.Change) bool {
	if len(a.spans) == 0 || a.changedAt == nil {
		return len(a.spans) == 0
	}
	// A file that is gone, or that came with its directory, has left its mark on the nearest directory above.
	for at := c.Path; ; at = at[:max(strings.LastIndexByte(at, '/'), 0)] {
		earliest, found := a.changedAt(at)
		latest := earliest
		if earliest.Nanosecond() == 0 {
			// The file system may store only even seconds.
			latest = earliest.Add(2 * time.Second)
		}
		recent := found && !earliest.Before(a.since)
		switch {
		case recent && at == c.Path && c.After.Kind != snapshot.Dir:
			return !slices.ContainsFunc(a.spans, func(s span) bool {
				return !latest.Before(s.from) && (s.to.IsZero() || !earliest.After(s.to))
			})
		case recent:
			// A directory's time is that of its last change only, so a later one could hide the run's.
			return latest.Before(a.spans[0].from)
		case at == "":
			return false
		}
	}
}
