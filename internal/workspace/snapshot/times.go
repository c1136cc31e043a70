package snapshot

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"time"
)

// Times holds the modification times of a tree's paths. They are no part of the tree, so that equal content has one
// hash. The zero Times knows none.
//
// It is stored as a tree of its own, and so grows only with what changes. For each NAME of a directory that tree has
// the entry "tNAME", whose Size is the time in nanoseconds since 1970, and for a subdirectory also "dNAME".
type Times Hash

// timesDir holds a file for each tree, which is named by its hash and holds that of its Times.
const timesDir = "times-v1"

// Tree returns the tree that stores the times.
func (t Times) Tree() Hash { return cmp.Or(Hash(t), Empty()) }

// TimesOf returns the times that a tree was last seen with. Any times that it has had will do for a build tool, since
// they all tell the same outputs to be stale. It has none if a release without times stored it.
func (s *Store) TimesOf(tree Hash) Times {
	s.mu.Lock()
	known, ok := s.times[tree]
	s.mu.Unlock()
	if ok && s.Has(known.Tree()) {
		return known
	}
	text, _ := os.ReadFile(s.path(timesDir, tree.String()))
	if hash, err := ParseHash(string(text)); err == nil && s.Has(hash) {
		return Times(hash)
	}
	return Times{}
}

// SetTimes records a tree's times. Nothing is lost without them, so a failure to write is no error.
func (s *Store) SetTimes(tree Hash, times Times) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.times[tree] == times {
		return
	}
	if s.times == nil {
		s.times = map[Hash]Times{}
	}
	s.times[tree] = times
	_ = os.MkdirAll(s.path(timesDir), 0o700)
	_ = os.WriteFile(s.path(timesDir, tree.String()), []byte(Hash(times).String()), 0o600)
}

// pruneTimes forgets the times of the trees that are not live.
func (s *Store) pruneTimes(live map[Hash]location) error {
	s.mu.Lock()
	s.times = nil
	s.mu.Unlock()
	entries, _ := os.ReadDir(s.path(timesDir))
	var err error
	for _, entry := range entries {
		tree, _ := ParseHash(entry.Name())
		if _, kept := live[tree]; !kept {
			err = errors.Join(err, os.Remove(s.path(timesDir, entry.Name())))
		}
	}
	return err
}

// TimeChange is a path whose time differs. A zero time is not known.
type TimeChange struct {
	Path          string
	Before, After time.Time
}

// DiffTimes returns the paths whose times differ. Times may outlive their files, so a path need not exist.
func (s *Store) DiffTimes(from, to Times) ([]TimeChange, error) {
	changes, err := s.Diff(from.Tree(), to.Tree())
	var differing []TimeChange
	for _, c := range changes {
		if c.Before.Kind == File || c.After.Kind == File {
			differing = append(differing, TimeChange{pathOfTime(c.Path), timeIn(c.Before), timeIn(c.After)})
		}
	}
	return differing, err
}

// EditTimes returns times with those of some paths replaced.
func (s *Store) EditTimes(times Times, set map[string]time.Time) (Times, error) {
	if len(set) == 0 {
		return times, nil
	}
	changes := make([]Change, 0, len(set))
	for path, t := range set {
		changes = append(changes, Change{Path: timePath(path), After: timeEntry(t.UnixNano())})
	}
	edited, err := s.Edit(times.Tree(), changes)
	return Times(edited), err
}

// TimeFinder returns a function that gives a path's time, or the zero time. It is not safe for concurrent use.
func (s *Store) TimeFinder(times Times) func(path string) time.Time {
	finder := s.Finder(times.Tree())
	return func(path string) time.Time { return timeIn(finder.Find(timePath(path))) }
}

// timePath returns where a path's time is in the tree of Times, and pathOfTime is its inverse.
func timePath(path string) string {
	names := strings.Split(path, "/")
	for i, name := range names {
		names[i] = "d" + name
	}
	names[len(names)-1] = "t" + names[len(names)-1][1:]
	return strings.Join(names, "/")
}

func pathOfTime(path string) string {
	names := strings.Split(path, "/")
	for i, name := range names {
		names[i] = name[1:]
	}
	return strings.Join(names, "/")
}

func timeEntry(nanoseconds int64) Entry { return Entry{Kind: File, Size: nanoseconds, Hash: Empty()} }

func timeIn(e Entry) time.Time {
	if e.Kind != File {
		return time.Time{}
	}
	return time.Unix(0, e.Size)
}

// storeTimes sets dir.times. before is the same directory in the previous Take, or nil.
func (sc *Scanner) storeTimes(dir, before *node) error {
	if dir == before {
		return nil
	}
	same := before != nil && len(before.children) == len(dir.children) && sc.store.Has(Hash(before.times))
	for i, n := range dir.children {
		if n.Kind == Dir && !n.unreadable {
			if err := sc.storeTimes(n, before.child(n.Name)); err != nil {
				return err
			}
		}
		same = same && n.dating() == before.children[i].dating()
	}
	if same {
		dir.times = before.times
		return nil
	}
	entries := make([]Named, 0, len(dir.children))
	for _, n := range dir.children {
		if n.Kind != Absent {
			entries = append(entries, Named{"t" + n.Name, timeEntry(n.key.Mtime)})
		}
		if n.Kind == Dir {
			entries = append(entries, Named{"d" + n.Name, Entry{Kind: Dir, Mode: 0o755, Hash: n.times.Tree()}})
		}
	}
	hash, err := sc.store.PutTree(entries)
	dir.times = Times(hash)
	return err
}

// dating is all that a node adds to the Times of its directory.
type dating struct {
	name  string
	kind  Kind
	mtime int64
	below Times
}

func (n *node) dating() dating { return dating{n.Name, n.Kind, n.key.Mtime, n.times} }
