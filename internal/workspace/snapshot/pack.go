package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
)

const (
	// largeObject is the size from which an object is stored in chunks. Smaller ones share a pack, because making a
	// file costs far more than writing a small one.
	largeObject    = 1 << 20
	tailBufferSize = 256 << 10
)

type packID uint64

// location says which part of which pack holds an object.
type location struct {
	pack         packID
	offset, size int64
	// list says that the bytes there are the hashes of the object's chunks.
	list bool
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
func (s *Store) putSmall(hash Hash, data []byte, list bool) error {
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
	s.add(record{hash, location{t.id, t.written + int64(len(t.buffer)), int64(len(data)), list}})
	t.buffer = append(t.buffer, data...)
	return nil
}

// add requires that the caller hold s.mu.
func (s *Store) add(r record) {
	s.objects[r.hash] = r.location
	s.unsynced = append(s.unsynced, r)
}

// openAt opens the bytes at a location, which may still be in the tail's buffer. The caller holds s.mu.
func (s *Store) openAt(at location) io.ReadCloser {
	if t := s.tail; t != nil && at.pack == t.id && at.offset >= t.written {
		return io.NopCloser(bytes.NewReader(bytes.Clone(t.buffer[at.offset-t.written:][:at.size])))
	}
	return &section{path: s.packPath(at.pack), at: at}
}

// section reads a part of a pack. It opens the file at the first Read, when the Store's lock is free again.
type section struct {
	path    string
	at      location
	file    *os.File
	content io.Reader
}

func (r *section) Read(p []byte) (n int, err error) {
	if r.file == nil {
		if r.file, err = os.Open(r.path); err != nil {
			return 0, err
		}
		r.content = io.NewSectionReader(r.file, r.at.offset, r.at.size)
	}
	return r.content.Read(p)
}

func (r *section) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}

func digest(r io.Reader) (Hash, int64, error) {
	sum := sha256.New()
	size, err := io.Copy(sum, r)
	return Hash(sum.Sum(nil)), size, err
}
