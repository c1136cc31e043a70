// Package snapshot stores directories as trees of objects, named by their hashes. Undo, review and private workspaces
// are built on it.
//
// A Scanner takes snapshots of a directory into a Store. Store.Diff compares two trees and gives a list of changes.
// Store.Conflicts checks such a list against a directory, and Store.Apply writes it there. Store.Prune removes the
// objects that are no longer needed.
package snapshot

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// format names the store's directory, and changes with its layout.
const format = "store-v2"

// What the store's directory holds.
const (
	packsDir    = "packs"      // objects, back to back
	indexFile   = "index"      // where each object is
	statsDir    = "stats"      // a stat cache for each scanned directory
	unlockedDir = "unlocked"   // the modes that an unfinished Apply must restore
	adoptedFile = "adopted"    // which state of the version 1 store's index has been adopted
	openLock    = "open.lock"  // shared by every open Store, and exclusive while pruning
	writeLock   = "write.lock" // exclusive while the index is written
)

// Store holds one workspace's objects. Any number of goroutines and processes may use it at once. A Store can read what
// it has added at once. Other Stores on the same directory see it after Sync or Close.
type Store struct {
	dir  string
	open *os.File
	// clone makes a reflink.
	clone func(source *os.File, path string) (*os.File, error)

	applying sync.Mutex
	syncing  sync.Mutex
	// prunes counts the calls of Prune, after which a Scanner's cache may name objects that are gone.
	prunes atomic.Int64

	mu       sync.Mutex
	objects  map[Hash]location
	complete map[Hash]int64 // the sizes of the objects whose chunks have all been found
	indexed  int64          // how much of the index has been read
	unsynced []record       // in objects, and not yet in the index
	tail     *tail
	times    map[Hash]Times // those that this Store has set
	whole    map[Hash]bool  // the trees in which Unstored has found nothing
}

// Open returns the store in a workspace's part of the state directory, and makes it if it is missing. It waits for a
// Prune that is under way.
func Open(workspaceState string) (*Store, error) {
	s, err := openDir(filepath.Join(workspaceState, format))
	if err == nil {
		if err = s.upgrade(); err != nil {
			_ = s.Close() // It fails for the same reason, if at all.
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the store of snapshots: %w", err)
	}
	return s, nil
}

func openDir(dir string) (s *Store, err error) {
	s = &Store{
		dir: dir, clone: clone, objects: map[Hash]location{}, complete: map[Hash]int64{}, whole: map[Hash]bool{},
	}
	if err := os.MkdirAll(s.path(packsDir), 0o700); err != nil {
		return nil, err
	}
	if s.open, err = s.lock(openLock, unix.LOCK_SH); err != nil {
		return nil, err
	}
	return s, nil
}

// Close syncs the store and ends its use.
func (s *Store) Close() error {
	err := s.Sync()
	s.mu.Lock()
	defer s.mu.Unlock()
	// After a failed Sync, this fails for the same reason.
	err = cmp.Or(err, s.closeTail())
	if s.open != nil {
		// A child between fork and exec shares the file, so closing alone may not release it.
		err = errors.Join(err, flock(s.open, unix.LOCK_UN), s.open.Close())
		s.open = nil
	}
	return err
}

func (s *Store) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

// rootFile returns the path of the file, in the store's directory dir, that holds data about the directory root.
func (s *Store) rootFile(dir, root string) string {
	if abs, err := filepath.Abs(root); err == nil {
		root = abs
	}
	return s.path(dir, Hash(sha256.Sum256([]byte(root))).String()[:32])
}

// lock holds a lock until the returned file is closed.
func (s *Store) lock(name string, how int) (*os.File, error) {
	file, err := os.OpenFile(s.path(name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := flock(file, how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// flock is called directly because Prune changes a held lock from shared to exclusive and back.
func flock(file *os.File, how int) error {
	return safefs.Retry(func() error { return unix.Flock(int(file.Fd()), how) })
}

// Has reports whether the store holds an object. It does not for a file that was too large to be copied.
func (s *Store) Has(hash Hash) bool {
	if hash == Empty() {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.find(hash)
	return err == nil
}

// knows is Has without a look at what other Stores have added since the index was last read.
func (s *Store) knows(hash Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.lookup(hash)
	return ok
}

// find returns an object's location. The caller holds s.mu.
func (s *Store) find(hash Hash) (location, error) {
	if at, ok := s.lookup(hash); ok {
		return at, nil
	}
	if err := s.readIndex(); err != nil {
		return location{}, err
	}
	if at, ok := s.lookup(hash); ok {
		return at, nil
	}
	return location{}, fmt.Errorf("the snapshot is no longer stored, as after `nestbox clean`: %w", fs.ErrNotExist)
}

// Put stores all that r holds. An object appears whole or not at all.
func (s *Store) Put(r io.Reader) (hash Hash, size int64, err error) {
	head, err := io.ReadAll(io.LimitReader(r, largeObject))
	if err != nil {
		return hash, 0, err
	}
	if len(head) == largeObject {
		return s.putLarge(io.MultiReader(bytes.NewReader(head), r))
	}
	hash, err = s.PutBytes(head)
	return hash, int64(len(head)), err
}

// PutBytes stores data.
func (s *Store) PutBytes(data []byte) (Hash, error) {
	hash := Hash(sha256.Sum256(data))
	if len(data) >= largeObject && !s.Has(hash) {
		hash, _, err := s.putLarge(bytes.NewReader(data))
		return hash, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Looking at the index again for each new object would cost more than a rare second copy does.
	if len(s.objects) == 0 {
		if err := s.readIndex(); err != nil {
			return hash, err
		}
	}
	if _, ok := s.objects[hash]; ok || len(data) == 0 {
		return hash, nil
	}
	return hash, s.putSmall(hash, data, false)
}

// Reader opens an object. The error is fs.ErrNotExist for one that was pruned. Reading a damaged object ends in an
// error in place of io.EOF.
func (s *Store) Reader(hash Hash) (io.ReadCloser, error) {
	if hash == Empty() {
		return io.NopCloser(bytes.NewReader(nil)), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at, err := s.find(hash)
	if err != nil {
		return nil, err
	}
	if !at.list {
		return &verified{ReadCloser: s.openAt(at), sum: sha256.New(), want: hash}, nil
	}
	chunks, err := s.chunksOf(at)
	if err != nil {
		return nil, err
	}
	return &verified{ReadCloser: &joined{store: s, chunks: chunks}, sum: sha256.New(), want: hash}, nil
}

// Bytes returns an object whole.
func (s *Store) Bytes(hash Hash) ([]byte, error) {
	r, err := s.Reader(hash)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

type verified struct {
	io.ReadCloser
	sum  hash.Hash
	want Hash
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.sum.Write(p[:n])
	if errors.Is(err, io.EOF) && Hash(v.sum.Sum(nil)) != v.want {
		err = fmt.Errorf("the stored object %s is damaged", v.want)
	}
	return n, err
}
