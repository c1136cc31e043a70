package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
)

const (
	// largeObject is the size from which an object has a pack to itself, so that it can be a reflink and is pruned
	// without copying. Smaller ones share a pack, because making a file costs far more than writing a small one.
	largeObject    = 1 << 20
	tailBufferSize = 256 << 10
)

type packID uint64

// location says which part of which pack holds an object.
type location struct {
	pack         packID
	offset, size int64
}

// tail is the pack to which this Store, and no other, adds small objects.
type tail struct {
	id      packID
	file    *os.File
	written int64
	buffer  []byte
}

func (id packID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

func (s *Store) packPath(id packID) string { return s.path(packsDir, id.String()) }

func (s *Store) newPack() (packID, *os.File, error) {
	id := packID(rand.Uint64())
	file, err := os.OpenFile(s.packPath(id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return id, file, err
}

// flush keeps the buffer if it fails, so that no object is lost to a disk that was full for a while.
func (t *tail) flush() error {
	if t == nil || len(t.buffer) == 0 {
		return nil
	}
	if _, err := t.file.WriteAt(t.buffer, t.written); err != nil {
		return err
	}
	t.written += int64(len(t.buffer))
	t.buffer = t.buffer[:0]
	return nil
}

// closeTail requires that the caller hold s.mu.
func (s *Store) closeTail() error {
	t := s.tail
	if t == nil {
		return nil
	}
	s.tail = nil
	return errors.Join(t.flush(), t.file.Close())
}

// putSmall requires that the caller hold s.mu.
func (s *Store) putSmall(hash Hash, data []byte) error {
	if s.tail == nil {
		id, file, err := s.newPack()
		if err != nil {
			return err
		}
		s.tail = &tail{id: id, file: file}
	}
	t := s.tail
	if len(t.buffer) >= tailBufferSize {
		if err := t.flush(); err != nil {
			return err
		}
	}
	s.add(record{hash, location{t.id, t.written + int64(len(t.buffer)), int64(len(data))}})
	t.buffer = append(t.buffer, data...)
	return nil
}

// add requires that the caller hold s.mu.
func (s *Store) add(r record) {
	s.objects[r.hash] = r.location
	s.unsynced = append(s.unsynced, r)
}

func (s *Store) putLarge(r io.Reader) (Hash, int64, error) {
	id, file, err := s.newPack()
	if err != nil {
		return Hash{}, 0, err
	}
	hash, size, err := digest(io.TeeReader(r, file))
	return hash, size, s.adopt(record{hash, location{id, 0, size}}, errors.Join(err, file.Close()))
}

// putClone stores the first size bytes of a file as a reflink, and fails where the file system has none.
func (s *Store) putClone(source *os.File, size int64) (Hash, int64, error) {
	id := packID(rand.Uint64())
	file, err := clone(source, s.packPath(id))
	if err != nil {
		return Hash{}, 0, s.adopt(record{location: location{pack: id}}, err)
	}
	hash, size, err := digest(io.LimitReader(file, size))
	return hash, size, s.adopt(record{hash, location{id, 0, size}}, errors.Join(err, file.Truncate(size), file.Close()))
}

// adopt indexes a pack that holds one object. It removes the pack instead if writing it failed, or if the object is
// already stored.
func (s *Store) adopt(r record, failed error) error {
	s.mu.Lock()
	_, missing := s.find(r.hash)
	wanted := failed == nil && missing != nil
	if wanted {
		s.add(r)
	}
	s.mu.Unlock()
	if !wanted {
		_ = os.Remove(s.packPath(r.pack)) // Prune removes a pack that the index does not name.
	}
	return failed
}

func digest(r io.Reader) (Hash, int64, error) {
	sum := sha256.New()
	size, err := io.Copy(sum, r)
	return Hash(sum.Sum(nil)), size, err
}
