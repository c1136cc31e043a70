package snapshot

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// ErrBusy is the error of Prune while another Store is open on the same directory.
var ErrBusy = errors.New("the snapshots are in use: try again when the workspace's runs have ended")

// Size returns the bytes that the store's files hold. A reflink counts in full.
func (s *Store) Size() int64 {
	var size int64
	_ = filepath.WalkDir(s.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// Retention says what Prune keeps.
type Retention struct {
	// Always holds trees that stay whatever their size. They count towards MaxBytes.
	Always []Hash
	// Groups holds trees that stay together. The first groups stay, as many as fit whole into MaxBytes of objects.
	Groups   [][]Hash
	MaxBytes int64
}

// Prune removes every object that the retention does not keep, and returns how many of its groups it kept. It calls
// choose when no other Store is open, so no tree can be added that choose does not know. No other use of this Store may
// be under way, but choose may use it.
func (s *Store) Prune(choose func() (Retention, error)) (kept int, freed int64, err error) {
	if err := s.emptyFirstFormat(); err != nil {
		return 0, 0, err
	}
	err = s.exclusively(func() error {
		before := s.Size()
		retention, err := choose()
		if err != nil {
			return err
		}
		s.mu.Lock()
		err = errors.Join(s.closeTail(), s.readIndex())
		s.unsynced = nil // keepOnly writes the whole index.
		stored := maps.Clone(s.objects)
		s.mu.Unlock()
		if err != nil {
			return err
		}
		var live map[Hash]location
		if live, kept, err = s.reachable(stored, retention); err != nil {
			return err
		}
		err = errors.Join(s.keepOnly(live), s.pruneTimes(live))
		if err == nil && len(live) < len(stored) {
			err = os.RemoveAll(s.path(statsDir))
		}
		freed = max(0, before-s.Size())
		return err
	})
	return kept, freed, err
}

// exclusively calls work while no other Store is open on the directory, or returns ErrBusy. work cannot Sync.
func (s *Store) exclusively(work func() error) (err error) {
	if err := s.Sync(); err != nil {
		return err
	}
	// A failed change to an exclusive lock drops the shared one. The write lock keeps others from pruning until it
	// is back.
	gate, err := s.lock(writeLock, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer gate.Close()
	defer func() {
		if lost := flock(s.open, unix.LOCK_SH); lost != nil {
			err = errors.Join(err, lost)
		}
	}()
	if err := flock(s.open, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return ErrBusy
	} else if err != nil {
		return err
	}
	return work()
}

// reachable returns the objects that the retention keeps, and how many groups those are.
func (s *Store) reachable(stored map[Hash]location, retention Retention) (map[Hash]location, int, error) {
	m := marker{store: s, stored: stored, seen: map[Hash]bool{}, listed: map[Hash]bool{}}
	live := map[Hash]location{}
	for i, group := range slices.Concat([][]Hash{retention.Always}, retention.Groups) {
		m.added = map[Hash]location{}
		for _, tree := range group {
			if err := errors.Join(m.markTree(tree), m.markTree(s.TimesOf(tree).Tree())); err != nil {
				return nil, 0, err
			}
		}
		if i > 0 && m.size > retention.MaxBytes {
			return live, i - 1, nil
		}
		maps.Copy(live, m.added)
	}
	return live, len(retention.Groups), nil
}

// marker finds the objects that trees need, and counts each once.
type marker struct {
	store         *Store
	stored, added map[Hash]location
	// listed is apart from seen, because a file can hold the same bytes as a listing.
	seen, listed map[Hash]bool
	size         int64
}

func (m *marker) mark(hash Hash) error {
	at, ok := m.stored[hash]
	if !ok || m.seen[hash] {
		return nil
	}
	m.seen[hash], m.added[hash], m.size = true, at, m.size+at.size
	if !at.list {
		return nil
	}
	m.store.mu.Lock()
	chunks, err := m.store.chunksOf(at)
	m.store.mu.Unlock()
	for _, chunk := range chunks {
		err = errors.Join(err, m.mark(chunk))
	}
	return err
}

func (m *marker) markTree(tree Hash) error {
	if _, ok := m.stored[tree]; !ok || m.listed[tree] {
		return nil
	}
	m.listed[tree] = true
	entries, err := m.store.Tree(tree)
	for _, e := range entries {
		if e.Kind == Dir {
			err = errors.Join(err, m.markTree(e.Hash))
		} else {
			err = errors.Join(err, m.mark(e.Hash))
		}
	}
	return errors.Join(err, m.mark(tree))
}

// keepOnly removes the packs without a live object first, so that it gains room on a full disk before it needs any.
// Then it moves the live objects out of packs that also hold others.
func (s *Store) keepOnly(live map[Hash]location) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.objects, s.complete, s.indexed = map[Hash]location{}, map[Hash]int64{}, 0
		clear(s.whole)
		s.prunes.Add(1)
	}()
	packs := map[packID][]record{}
	for hash, at := range live {
		packs[at.pack] = append(packs[at.pack], record{hash, at})
	}
	if err := s.removePacksBut(packs); err != nil {
		return err
	}
	var records []record
	compact := map[packID][]record{}
	for _, held := range packs {
		held, err := s.compact(held)
		if err != nil {
			return err
		}
		compact[held[0].pack] = held
		records = append(records, held...)
	}
	if err := s.syncPacks(records); err != nil {
		return err
	}
	err := renameio.WriteFile(s.path(indexFile), encodeRecords(records), 0o600, renameio.WithTempDir(s.dir))
	if err != nil {
		return err
	}
	if err := syncPath(s.dir); err != nil {
		return err
	}
	return s.removePacksBut(compact)
}

// compact takes the live objects of one pack, and returns their places in a pack that holds nothing else. A pack that
// is far over packLimit is a reflink, whose copy would take more space than it does, so it stays while most of it is
// live.
func (s *Store) compact(held []record) ([]record, error) {
	info, err := os.Stat(s.packPath(held[0].pack))
	if err != nil {
		return nil, err
	}
	var size int64
	for _, r := range held {
		size += r.size
	}
	if info.Size() == size || info.Size() > 2*packLimit && mostly(size, info.Size()) {
		return held, nil
	}
	return s.repack(held)
}

// repack copies objects of one pack to a new one, in the order that they had, and returns their places there.
func (s *Store) repack(held []record) ([]record, error) {
	source, err := os.Open(s.packPath(held[0].pack))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	id, file, err := s.newPack()
	if err != nil {
		return nil, err
	}
	slices.SortFunc(held, func(a, b record) int { return cmp.Compare(a.offset, b.offset) })
	var offset int64
	for i, r := range held {
		if _, err := io.CopyN(file, io.NewSectionReader(source, r.offset, r.size), r.size); err != nil {
			return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
		}
		held[i].pack, held[i].offset = id, offset
		offset += r.size
	}
	return held, file.Close()
}

func (s *Store) removePacksBut(keep map[packID][]record) error {
	names := map[string]bool{}
	for id := range keep {
		names[id.String()] = true
	}
	entries, err := os.ReadDir(s.path(packsDir))
	for _, entry := range entries {
		if !names[entry.Name()] {
			err = errors.Join(err, os.Remove(s.path(packsDir, entry.Name())))
		}
	}
	return err
}
