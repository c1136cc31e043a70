package snapshot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// firstFormat is the directory of version 1, which has no lists of chunks and is otherwise the same. A nestbox that
// knows only that version never looks into another's directory, so it can neither misread nor prune what is there.
const firstFormat = "store-v1"

// openFirstFormat returns the version 1 store beside s with the stamp of its index, or nil if it holds nothing.
func (s *Store) openFirstFormat() (old *Store, stamp string, err error) {
	dir := filepath.Join(filepath.Dir(s.dir), firstFormat)
	st, err := safefs.Lstat(filepath.Join(dir, indexFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && st.Size == 0 {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	old, err = openDir(dir)
	return old, fmt.Sprintln(st.Inode, st.Size, st.Mtime), err
}

// upgrade adopts what the version 1 store has gained since the last time. That store stays usable until a Prune.
func (s *Store) upgrade() error {
	old, stamp, err := s.openFirstFormat()
	if old == nil {
		return err
	}
	defer old.Close()
	if adopted, _ := os.ReadFile(s.path(adoptedFile)); string(adopted) == stamp {
		return nil
	}
	if err := s.Adopt(old); err != nil {
		return err
	}
	for _, dir := range []string{statsDir, unlockedDir} {
		entries, _ := os.ReadDir(old.path(dir))
		for _, entry := range entries {
			if err := moveFile(old.path(dir, entry.Name()), s.path(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return renameio.WriteFile(s.path(adoptedFile), []byte(stamp), 0o600, renameio.WithTempDir(s.dir))
}

// emptyFirstFormat finishes the upgrade, since the links of a version 1 store would keep pruned packs on the disk. It
// returns ErrBusy while an earlier nestbox has that store open.
func (s *Store) emptyFirstFormat() error {
	old, _, err := s.openFirstFormat()
	if old == nil {
		return err
	}
	defer old.Close()
	return old.exclusively(func() error {
		if err := s.Adopt(old); err != nil {
			return err
		}
		return old.keepOnly(nil)
	})
}

// TakeOver moves to s what another store knows about a directory that has moved from one root to another.
func (s *Store) TakeOver(other *Store, from, to string) error {
	// Nothing is lost without times, and s may have later ones.
	entries, _ := os.ReadDir(other.path(timesDir))
	_ = os.MkdirAll(s.path(timesDir), 0o700)
	for _, entry := range entries {
		_ = os.Link(other.path(timesDir, entry.Name()), s.path(timesDir, entry.Name()))
	}
	return errors.Join(
		moveFile(other.rootFile(statsDir, from), s.rootFile(statsDir, to)),
		moveFile(other.rootFile(unlockedDir, from), s.rootFile(unlockedDir, to)))
}

// moveFile does nothing if there is no file.
func moveFile(from, to string) error {
	err := os.MkdirAll(filepath.Dir(to), 0o700)
	if err == nil {
		err = os.Rename(from, to)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Adopt adds the objects of another store, which nothing else in this process is using, and syncs. The two share their
// packs, in which no byte ever changes.
func (s *Store) Adopt(other *Store) error {
	if err := errors.Join(other.refresh(), s.refresh()); err != nil {
		return err
	}
	var records []record
	shared := map[packID]bool{}
	for hash, at := range other.objects {
		if s.knows(hash) {
			continue
		}
		if !shared[at.pack] {
			if err := share(other.packPath(at.pack), s.packPath(at.pack)); err != nil {
				return err
			}
			shared[at.pack] = true
		}
		records = append(records, record{hash, at})
	}
	s.mu.Lock()
	for _, r := range records {
		s.add(r)
	}
	s.mu.Unlock()
	return s.Sync()
}

// share gives a pack a second name, or copies it where the file system has no hard links.
func share(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if have, err := os.Stat(to); err == nil && have.Size() >= info.Size() {
		return nil
	}
	file, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := io.Copy(file, source); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// sampleSize is how many entries of a directory Renamed looks at.
const sampleSize = 500

// Renamed reports whether the directory at root is the one that a workspace's store last scanned at another path. It
// goes by the stat cache, and changes nothing. Renaming a directory leaves the inodes and change times of its files as
// they were, which no way of copying does.
func Renamed(workspaceState, from, root string) bool {
	var cache statCache
	for _, dir := range []string{format, firstFormat} {
		if len(cache.hashes) == 0 {
			store := &Store{dir: filepath.Join(workspaceState, dir)}
			cache.file = store.rootFile(statsDir, from)
			cache.load()
		}
	}
	files, same, atTop := 0, 0, false
	queue := []string{"."}
	for i := 0; i < len(queue) && len(cache.hashes) > 0; i++ {
		st, err := safefs.Lstat(filepath.Join(root, queue[i]))
		if err == nil && st.IsDir() {
			entries, _ := os.ReadDir(filepath.Join(root, queue[i]))
			for _, entry := range entries {
				if len(queue) < sampleSize && entry.Name() != ".git" {
					queue = append(queue, filepath.Join(queue[i], entry.Name()))
				}
			}
			continue
		}
		files++
		key := cacheKey{Stamp: st}
		for name := range strings.SplitSeq(queue[i], "/") {
			key.path = pathSum(key.path, name)
		}
		if _, ok := cache.hashes[key]; ok {
			same++
			atTop = atTop || !strings.Contains(queue[i], "/")
		}
	}
	// A few files further down may have come in a subdirectory that was moved to another project.
	return atTop || 2*same > files
}
