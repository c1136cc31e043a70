package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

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

// Prune keeps the first groups of trees, as many as fit whole into maxBytes of objects, and removes every other
// object. It returns how many groups it kept. No other use of this Store may be under way.
func (s *Store) Prune(keep [][]Hash, maxBytes int64) (kept int, freed int64, err error) {
	if err := s.Sync(); err != nil {
		return 0, 0, err
	}
	// A failed change to an exclusive lock drops the shared one. The write lock keeps others from pruning until it
	// is back.
	gate, err := s.lock(writeLock, unix.LOCK_EX)
	if err != nil {
		return 0, 0, err
	}
	defer gate.Close()
	defer func() {
		if lost := flock(s.open, unix.LOCK_SH); lost != nil {
			err = errors.Join(err, lost)
		}
	}()
	if err := flock(s.open, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return 0, 0, ErrBusy
	} else if err != nil {
		return 0, 0, err
	}
	s.mu.Lock()
	err = errors.Join(s.closeTail(), s.readIndex())
	stored := maps.Clone(s.objects)
	s.mu.Unlock()
	if err != nil {
		return 0, 0, err
	}
	live, kept, err := s.reachable(stored, keep, maxBytes)
	if err != nil {
		return 0, 0, err
	}
	before := s.Size()
	err = s.keepOnly(live)
	if err == nil && len(live) < len(stored) {
		err = os.RemoveAll(s.path(statsDir))
	}
	return kept, max(0, before-s.Size()), err
}

// reachable returns the objects of the groups that fit, and how many groups those are.
func (s *Store) reachable(stored map[Hash]location, groups [][]Hash, room int64) (map[Hash]location, int, error) {
	live := map[Hash]location{}
	listed := map[Hash]bool{} // apart from live, because a file can hold the same bytes as a listing
	for i, group := range groups {
		added := map[Hash]location{}
		var mark func(Entry) error
		mark = func(e Entry) error {
			at, ok := stored[e.Hash]
			if !ok {
				return nil
			}
			if live[e.Hash] != at && added[e.Hash] != at {
				added[e.Hash] = at
				room -= at.size
			}
			if e.Kind != Dir || listed[e.Hash] {
				return nil
			}
			listed[e.Hash] = true
			entries, err := s.Tree(e.Hash)
			for _, inner := range entries {
				err = errors.Join(err, mark(inner.Entry))
			}
			return err
		}
		for _, tree := range group {
			if err := mark(Entry{Kind: Dir, Hash: tree}); err != nil {
				return nil, 0, err
			}
		}
		if room < 0 {
			return live, i, nil
		}
		maps.Copy(live, added)
	}
	return live, len(groups), nil
}

// keepOnly removes the packs without a live object first, so that it gains room on a full disk before it needs any.
// Then it moves the live objects out of packs that also hold others.
func (s *Store) keepOnly(live map[Hash]location) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.objects, s.indexed = map[Hash]location{}, 0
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

// compact takes the live objects of one pack, and returns their places in a pack that holds nothing else.
func (s *Store) compact(held []record) ([]record, error) {
	source, err := os.Open(s.packPath(held[0].pack))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	var size int64
	for _, r := range held {
		size += r.size
	}
	if info, err := source.Stat(); err != nil || info.Size() == size {
		return held, err
	}
	id, file, err := s.newPack()
	if err != nil {
		return nil, err
	}
	var offset int64
	for i, r := range held {
		if _, err := io.CopyN(file, io.NewSectionReader(source, r.offset, r.size), r.size); err != nil {
			return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
		}
		held[i].location = location{id, offset, r.size}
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
