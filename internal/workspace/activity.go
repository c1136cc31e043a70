package workspace

import (
	"slices"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// activity knows when the run could write a directory. With the files' change times, which no program can set, that
// tells the user's changes from the run's, at no cost to a command.
type activity struct {
	// watcher may be nil.
	watcher *dirwatch.Watcher

	mu sync.Mutex
	// spans are those that had not ended when the last walk of the directory began.
	spans []*span
}

// span is a stretch of time in which the run could write. to is zero until it ends.
type span struct {
	from, to time.Time
	// only, unless nil, holds all the paths that it could write.
	only map[string]bool
}

func (a *activity) begin(only map[string]bool) (end func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := &span{from: safefs.Now(), only: only}
	a.spans = append(a.spans, s)
	a.vouch()
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		s.to = time.Now()
		a.vouch()
	}
}

// vouch tells the watcher whether nestbox itself is writing, and no command can. The caller holds a.mu.
func (a *activity) vouch() {
	var own, command bool
	for _, s := range a.spans {
		if s.to.IsZero() {
			own, command = own || s.only != nil, command || s.only == nil
		}
	}
	a.watcher.Vouch(own && !command)
}

// idle reports that the run cannot write at present.
func (a *activity) idle() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !slices.ContainsFunc(a.spans, func(s *span) bool { return s.to.IsZero() })
}

// since returns the spans that had not ended at a moment, the earliest first.
func (a *activity) since(moment time.Time) []span {
	a.mu.Lock()
	defer a.mu.Unlock()
	var spans []span
	for _, s := range a.spans {
		if !s.endedBefore(moment) {
			spans = append(spans, *s)
		}
	}
	return spans
}

// forget drops the spans that ended before a moment.
func (a *activity) forget(moment time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spans = slices.DeleteFunc(a.spans, func(s *span) bool { return s.endedBefore(moment) })
}

func (s *span) endedBefore(moment time.Time) bool { return !s.to.IsZero() && s.to.Before(moment) }

// author is who made a change.
type author int

const (
	// theRun is also the answer where the times leave it open, since undo must take back all that the run has done, and
	// can itself be undone.
	theRun author = iota
	theUser
	// userLast is for a file that the user changed last, at a time when the run may have changed it before.
	userLast
)

// authorship decides who made the changes between two snapshots.
type authorship struct {
	// since is when the first snapshot began.
	since time.Time
	spans []span
	// stamps returns what the two snapshots found at a path. It is nil where their times are not by our clock.
	stamps func(path string) (first, second safefs.Stamp)
}

func (a authorship) of(c snapshot.Change) author {
	spans := slices.DeleteFunc(slices.Clone(a.spans), func(s span) bool { return s.only != nil && !s.only[c.Path] })
	if len(spans) == 0 {
		return theUser
	}
	if a.stamps == nil {
		return theRun
	}
	// A file that is gone, or that came with its directory, has left its mark on the nearest directory above.
	marked := c.Path
	for !a.changedSince(marked) {
		if marked == "" {
			return theRun
		}
		marked = safefs.Parent(marked)
	}
	ownMark := marked == c.Path && c.After.Kind != snapshot.Dir
	for dir := safefs.Parent(marked); dir != ""; dir = safefs.Parent(dir) {
		// If the run may have moved a directory here, a mark below it is about another place.
		first, second := a.stamps(dir)
		isNew := first == safefs.Stamp{}
		if first.ID != second.ID && (!isNew || !ownMark) && !a.changedBefore(dir, spans[0].from) {
			return theRun
		}
	}
	switch {
	case a.changedBefore(marked, spans[0].from):
		return theUser
	case ownMark && !slices.ContainsFunc(spans, func(s span) bool { return a.changedIn(marked, s) }):
		return userLast
	}
	return theRun
}

// missedEarlier reports whether a file was written in place before the first snapshot, which no watcher had told of it.
func (a authorship) missedEarlier(c snapshot.Change) bool {
	if a.stamps == nil {
		return false
	}
	first, second := a.stamps(c.Path)
	return second.IsRegular() && first.ID == second.ID && !a.changedSince(c.Path)
}

// changeTime returns the bounds of a path's last change, which are zero if it is gone.
func (a authorship) changeTime(path string) (earliest, latest time.Time) {
	_, stamp := a.stamps(path)
	if stamp == (safefs.Stamp{}) {
		return earliest, latest
	}
	earliest = time.Unix(0, stamp.Ctime)
	if earliest.Nanosecond() == 0 {
		// The file system may store only even seconds.
		return earliest, earliest.Add(2 * time.Second)
	}
	return earliest, earliest
}

func (a authorship) changedSince(path string) bool {
	earliest, _ := a.changeTime(path)
	return !earliest.Before(a.since)
}

func (a authorship) changedBefore(path string, moment time.Time) bool {
	_, latest := a.changeTime(path)
	return a.changedSince(path) && latest.Before(moment)
}

func (a authorship) changedIn(path string, s span) bool {
	earliest, latest := a.changeTime(path)
	return !latest.Before(s.from) && (s.to.IsZero() || !earliest.After(s.to))
}
