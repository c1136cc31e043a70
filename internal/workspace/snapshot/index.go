package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// record is an entry of the index: the hash, then pack, offset and size as little-endian 64-bit numbers, then the
// CRC-32 of all that. The offset of a list of chunks has listBit set. A record is written only when its object is on
// disk, so a crash leaves no record of a partial object.
type record struct {
	hash Hash
	location
}

const (
	recordSize = 32 + 3*8 + 4
	listBit    = 1 << 63
)

func encodeRecords(records []record) []byte {
	out := make([]byte, 0, len(records)*recordSize)
	for _, r := range records {
		start, offset := len(out), uint64(r.offset)
		if r.list {
			offset |= listBit
		}
		out = appendNumbers(append(out, r.hash[:]...), uint64(r.pack), offset, uint64(r.size))
		out = binary.LittleEndian.AppendUint32(out, crc32.ChecksumIEEE(out[start:]))
	}
	return out
}

func appendNumbers(out []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		out = binary.LittleEndian.AppendUint64(out, n)
	}
	return out
}

func number(data []byte, i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }

// checked returns data without the CRC-32 at its end, and whether that is right.
func checked(data []byte) ([]byte, bool) {
	end := len(data) - 4
	if end < 0 {
		return nil, false
	}
	return data[:end], crc32.ChecksumIEEE(data[:end]) == binary.LittleEndian.Uint32(data[end:])
}

// refresh is readIndex for a caller that does not hold s.mu.
func (s *Store) refresh() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readIndex()
}

// readIndex reads the records that were added since its last call. It skips a damaged record, and one whose pack is
// missing or too short, so that such an object is stored again. The caller holds s.mu.
func (s *Store) readIndex() error {
	file, err := os.Open(s.path(indexFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	data := make([]byte, max(0, info.Size()-s.indexed)/recordSize*recordSize)
	if _, err := file.ReadAt(data, s.indexed); err != nil {
		return err
	}
	s.indexed += int64(len(data))
	if len(s.objects) == 0 {
		s.objects = make(map[Hash]location, len(data)/recordSize)
	}
	sizes := map[packID]int64{}
	for raw := range slices.Chunk(data, recordSize) {
		raw, ok := checked(raw)
		if !ok {
			continue
		}
		offset := number(raw, 5)
		at := location{packID(number(raw, 4)), int64(offset &^ listBit), int64(number(raw, 6)), offset&listBit != 0}
		size, ok := sizes[at.pack]
		if !ok {
			if info, err := os.Stat(s.packPath(at.pack)); err == nil {
				size = info.Size()
			}
			sizes[at.pack] = size
		}
		if at.offset+at.size <= size {
			s.objects[Hash(raw)] = at
		}
	}
	return nil
}

// Sync puts all that was added on disk, where other Stores see it. Call it before writing a record that names an
// object. It makes no system call if nothing was added.
func (s *Store) Sync() error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	records, err := s.unsynced, s.tail.flush()
	s.mu.Unlock()
	if err == nil && len(records) > 0 {
		if err = s.syncPacks(records); err == nil {
			err = s.appendIndex(records)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot save the snapshot: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsynced = s.unsynced[len(records):]
	return nil
}

// syncPacks syncs concurrently, which lets the file system serve all with one commit.
func (s *Store) syncPacks(records []record) error {
	var group errgroup.Group
	group.SetLimit(16)
	group.Go(func() error { return syncPath(s.path(packsDir)) })
	seen := map[packID]bool{}
	for _, r := range records {
		if !seen[r.pack] {
			seen[r.pack] = true
			group.Go(func() error { return syncPath(s.packPath(r.pack)) })
		}
	}
	return group.Wait()
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (s *Store) appendIndex(records []record) error {
	lock, err := s.lock(writeLock, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	file, err := os.OpenFile(s.path(indexFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// A record that a crash cut short is written over.
	if _, err := file.WriteAt(encodeRecords(records), info.Size()/recordSize*recordSize); err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.Join(file.Sync(), syncPath(s.dir))
	}
	return file.Sync()
}
