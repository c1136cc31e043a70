// Package dirwatch tells what has changed in watched directories, so that masks and snapshots need not look at the
// rest. It is read without waiting, so all that happened before a call is seen by it; the usual libraries deliver
// events later, through a channel.
//
// The kernel reports a write under the name by which the file was opened, and one through a mapping only when the file
// is closed and unmapped. So a Watcher misses a write through a hard link in a directory that it does not watch, and
// learns late of one through a mapping.
package dirwatch

import "sync"

// maxNames bounds the names that are held for Files.
const maxNames = 20_000

// ID names a watched directory, wherever it is moved. No directory has the zero ID.
type ID int32

// Watcher has two readers, Listings and Files, and each gets all that has happened since its own last call. It is safe
// for concurrent use. A nil Watcher watches nothing, nor does the zero one before Open.
type Watcher struct {
	// Add shares mu, since many walk at once.
	mu sync.RWMutex
	// queue is nil before Open and after Close.
	queue *queue
	// listings and files are nil once they are incomplete.
	listings map[ID]bool
	files    *fileLog
	vouched  bool
}

// action is what an event reports.
type action int

const (
	written action = iota // its content or its attributes
	created
	deleted
	movedFrom
	movedTo
)

type event struct {
	entry
	action action
	// ofDir is set if the entry is a directory, or the event is about the watched directory itself.
	ofDir bool
	// move pairs the two events of a rename.
	move uint32
}

type entry struct {
	dir  ID
	name string
}

// Open lets Add succeed from now on. It reports false if that was so already, or if the system has no watcher.
func (w *Watcher) Open() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queue != nil {
		return false
	}
	w.queue, w.listings = openQueue(), map[ID]bool{}
	return w.queue != nil
}

// Add watches a directory, and does not follow a link. It returns 0 if the system has no watch left, or if the file
// system can change without this machine's knowledge.
func (w *Watcher) Add(path string) ID {
	if w == nil {
		return 0
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.queue == nil {
		return 0
	}
	return w.queue.add(path)
}

// Listings returns the directories in which an entry has come or gone. Unless complete is set, any may have changed.
func (w *Watcher) Listings() (dirs map[ID]bool, complete bool) {
	if w == nil {
		return nil, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp()
	dirs, w.listings = w.listings, map[ID]bool{}
	return dirs, dirs != nil
}

// Files returns the names, by their directories, under which files have been written, made or removed. A name is true
// if its file should still be there. Unless complete is set, any file may have changed. It is not set at the first
// call, nor after anything has happened to a directory.
func (w *Watcher) Files() (names map[ID]map[string]bool, complete bool) {
	if w == nil {
		return nil, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp()
	log := w.files
	w.files = &fileLog{present: map[entry]bool{}, arrived: map[entry]bool{}, moving: map[uint32]bool{}}
	if log == nil || len(log.moving) > 0 {
		return nil, false
	}
	names = map[ID]map[string]bool{}
	for e, present := range log.present {
		if names[e.dir] == nil {
			names[e.dir] = map[string]bool{}
		}
		names[e.dir][e.name] = present
	}
	return names, true
}

// Vouch says whether, from now on, whoever writes makes no hard links. Its temporary files then leave Files complete.
func (w *Watcher) Vouch(vouched bool) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if vouched != w.vouched {
		w.catchUp()
		w.vouched = vouched
	}
}

func (w *Watcher) catchUp() {
	if w.queue == nil || !w.queue.drain(w.note) {
		w.listings, w.files = nil, nil
	}
}

func (w *Watcher) note(e event) {
	if w.listings != nil && e.action != written {
		w.listings[e.dir] = true
	}
	if w.files != nil && !w.files.note(e, w.vouched) {
		w.files = nil
	}
}

// Close ends all watches.
func (w *Watcher) Close() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queue != nil {
		w.queue.close()
		w.queue = nil
	}
}

// fileLog collects the answer of Files.
type fileLog struct {
	present map[entry]bool
	// arrived are the names that have been given to a file, and moving the renames of those that have not ended.
	arrived map[entry]bool
	moving  map[uint32]bool
}

// note reports whether the log still accounts for every write. A new name may be a hard link to any file, which only a
// look at it can tell. So the log is void when such a name is gone again, and when a new directory may have had some.
func (l *fileLog) note(e event, vouched bool) (complete bool) {
	if e.ofDir || len(l.present) == maxNames {
		return false
	}
	l.present[e.entry] = e.action != deleted && e.action != movedFrom
	isNew := l.arrived[e.entry]
	switch e.action {
	case created, movedTo:
		delete(l.moving, e.move)
		l.arrived[e.entry] = !vouched
		return !isNew
	case deleted:
		return !isNew
	case movedFrom:
		if isNew {
			l.moving[e.move] = true
		}
	case written:
	}
	return true
}
