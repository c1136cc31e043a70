package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// The cache's file is the header, a record for each file, and the CRC-32 of all that. A record is the hash, then
// the key's seven fields as little-endian 64-bit numbers.
const (
	cacheHeader     = "nestbox stats 1\n"
	cacheRecordSize = 32 + 7*8
)

// cacheKey has the path too, for file systems that make inode numbers up.
type cacheKey struct {
	safefs.Stamp
	path uint64
}

// pathSum continues the FNV-1a hash of a directory's path with the name of an entry.
func pathSum(sum uint64, name string) uint64 {
	const prime = 1099511628211
	for i := range len(name) {
		sum = (sum ^ uint64(name[i])) * prime
	}
	return (sum ^ '/') * prime
}

// statCache knows the hashes of files that have not changed since they were stored.
type statCache struct {
	store   *Store
	file    string
	hashes  map[cacheKey]Hash
	prunes  int64
	changed bool
}

// refresh loads the cache if need be, and leaves in it only what the store holds.
func (c *statCache) refresh() {
	prunes := c.store.prunes.Load()
	if c.hashes == nil {
		c.load()
	} else if c.prunes == prunes {
		return
	}
	c.prunes = prunes
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	_ = c.store.readIndex() // Without the index, nothing is trusted.
	maps.DeleteFunc(c.hashes, func(key cacheKey, hash Hash) bool { return c.store.contentSize(hash) != key.Size })
}

func (c *statCache) load() {
	data, _ := os.ReadFile(c.file)
	data, whole := checked(data)
	data, known := bytes.CutPrefix(data, []byte(cacheHeader))
	if !whole || !known || len(data)%cacheRecordSize != 0 {
		data = nil
	}
	c.hashes = make(map[cacheKey]Hash, len(data)/cacheRecordSize)
	for raw := range slices.Chunk(data, cacheRecordSize) {
		st := safefs.Stamp{
			ID:   safefs.ID{Device: number(raw, 4), Inode: number(raw, 5)},
			Size: int64(number(raw, 6)), Mtime: int64(number(raw, 7)), Ctime: int64(number(raw, 8)),
			Mode: uint32(number(raw, 9)),
		}
		c.hashes[cacheKey{st, number(raw, 10)}] = Hash(raw)
	}
}

// learn replaces the cache's content with the settled files of a finished scan.
func (c *statCache) learn(files []*node) {
	cached := 0
	for _, n := range files {
		if n.cached {
			cached++
		}
	}
	if cached != len(c.hashes) {
		c.hashes, c.changed = make(map[cacheKey]Hash, len(files)), true
		for _, n := range files {
			if n.cached {
				c.hashes[n.key] = n.Hash
			}
		}
	}
	for _, n := range files {
		if n.settled && !n.cached {
			c.hashes[n.key], c.changed = n.Hash, true
		}
	}
}

// replace forgets some files, and learns those of the others that are settled.
func (c *statCache) replace(old, files []*node) {
	for _, n := range old {
		delete(c.hashes, n.key)
	}
	for _, n := range files {
		if n.settled {
			c.hashes[n.key], c.changed = n.Hash, true
		}
	}
}

// save does not sync: a cache that a crash damaged fails its checksum.
func (c *statCache) save() error {
	if !c.changed {
		return nil
	}
	out := append(make([]byte, 0, len(cacheHeader)+len(c.hashes)*cacheRecordSize+4), cacheHeader...)
	for k, hash := range c.hashes {
		out = appendNumbers(append(out, hash[:]...),
			k.Device, k.Inode, uint64(k.Size), uint64(k.Mtime), uint64(k.Ctime), uint64(k.Mode), k.path)
	}
	if err := os.MkdirAll(filepath.Dir(c.file), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(c.file), "tmp-")
	if err != nil {
		return err
	}
	_, err = file.Write(binary.LittleEndian.AppendUint32(out, crc32.ChecksumIEEE(out)))
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), c.file)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	c.changed = false
	return nil
}
