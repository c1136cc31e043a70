package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/restic/chunker"
)

// A large object is stored as chunks, which are objects too, and a list of their hashes. Content decides where a chunk
// ends, so an insertion changes only the chunks around it. Other parameters would read the same stores, but would share
// no chunk with them.
const (
	polynomial = chunker.Pol(0x3DA3358B4DC173)
	minChunk   = 64 << 10
	// chunkBits makes a chunk 64 KiB longer than minChunk on average.
	chunkBits = 16
	// maxChunk is below largeObject, so no chunk is itself a list.
	maxChunk = 512 << 10
	// packLimit is the size at which a pack of chunks is full. It bounds what Prune copies to drop one chunk.
	packLimit = 16 << 20
)

// split is a large object on its way into the store. Nothing of it is indexed before all of it has been read.
type split struct {
	store *Store
	hash  Hash
	size  int64
	list  []byte
	// fresh are the chunks that the store lacked, and packs are the files that hold them.
	fresh []record
	packs []packID
}

// read cuts all that r holds into chunks. It calls place for each new one, with its offset in r.
func (p *split) read(r io.Reader, place func(chunk []byte, offset int64) (location, error)) error {
	if err := p.store.refresh(); err != nil {
		return err
	}
	seen, sum := map[Hash]bool{}, sha256.New()
	err := eachChunk(r, func(chunk []byte) error {
		hash, offset := Hash(sha256.Sum256(chunk)), p.size
		sum.Write(chunk)
		p.list, p.size = append(p.list, hash[:]...), offset+int64(len(chunk))
		if seen[hash] || p.store.knows(hash) {
			return nil
		}
		at, err := place(chunk, offset)
		seen[hash], p.fresh = true, append(p.fresh, record{hash, at})
		return err
	})
	p.hash = Hash(sum.Sum(nil))
	return err
}

// eachChunk does not use chunker.Chunker, which takes a reader's io.ErrUnexpectedEOF for the end of the data.
func eachChunk(r io.Reader, use func(chunk []byte) error) error {
	cutter := chunker.NewBase(polynomial,
		chunker.WithBaseBoundaries(minChunk, maxChunk), chunker.WithBaseAverageBits(chunkBits))
	// The buffer starts with the part of a chunk that the cutter has seen.
	buffer := make([]byte, 0, maxChunk)
	for {
		start, seen := 0, len(buffer)
		n, readErr := r.Read(buffer[seen:cap(buffer)])
		buffer = buffer[:seen+n]
		for seen < len(buffer) {
			cut := cutter.NextSplitPoint(buffer[seen:])
			if cut < 0 {
				break
			}
			seen += cut
			if err := use(buffer[start:seen]); err != nil {
				return err
			}
			start = seen
		}
		if start > 0 {
			buffer = buffer[:copy(buffer, buffer[start:])]
		}
		switch {
		case readErr == nil:
		case !errors.Is(readErr, io.EOF):
			return readErr
		case len(buffer) > 0:
			return use(buffer)
		default:
			return nil
		}
	}
}

// finish indexes the object. It removes the new packs instead if writing failed, or if the object is already stored.
func (p *split) finish(failed error) (Hash, int64, error) {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, missing := s.find(p.hash); failed != nil || missing == nil || p.size == 0 {
		for _, id := range p.packs {
			_ = os.Remove(s.packPath(id)) // Prune removes a pack that the index does not name.
		}
		return p.hash, p.size, failed
	}
	for _, r := range p.fresh {
		s.add(r)
	}
	// A file that shrank while it was read may be one chunk, which has the file's own hash.
	if len(p.list) == len(p.hash) {
		return p.hash, p.size, nil
	}
	return p.hash, p.size, s.putSmall(p.hash, p.list, true)
}

// putLarge writes the new chunks of what r holds to packs of their own.
func (s *Store) putLarge(r io.Reader) (Hash, int64, error) {
	p := &split{store: s}
	var file *os.File
	var next location
	closePack := func() error {
		if file == nil {
			return nil
		}
		defer func() { file = nil }()
		return file.Close()
	}
	err := p.read(r, func(chunk []byte, _ int64) (at location, err error) {
		if file == nil {
			next = location{}
			if next.pack, file, err = s.newPack(); err != nil {
				return at, err
			}
			p.packs = append(p.packs, next.pack)
		}
		at = location{pack: next.pack, offset: next.offset, size: int64(len(chunk))}
		next.offset += at.size
		if _, err := file.Write(chunk); err != nil || next.offset < packLimit {
			return at, err
		}
		return at, closePack()
	})
	return p.finish(errors.Join(err, closePack()))
}

// putClone stores the first size bytes of a file by way of a reflink, and fails where the file system has none. The
// reflink of a file that is mostly new becomes the pack of its chunks, which costs no space. Of any other file, the new
// chunks are copied: its reflink would hold on to all its blocks, though a program that rewrote it changed few bytes.
func (s *Store) putClone(ctx context.Context, source *os.File, size int64) (Hash, int64, error) {
	id := packID(rand.Uint64())
	p := &split{store: s, packs: []packID{id}}
	file, err := s.clone(source, s.packPath(id))
	if err != nil {
		return p.finish(err)
	}
	var fresh int64
	content := interruptible{ctx, io.LimitReader(file, size)}
	err = p.read(content, func(chunk []byte, offset int64) (location, error) {
		fresh += int64(len(chunk))
		return location{pack: id, offset: offset, size: int64(len(chunk))}, nil
	})
	err = errors.Join(err, file.Truncate(p.size), file.Close())
	if err != nil || mostly(fresh, p.size) {
		return p.finish(err)
	}
	defer os.Remove(s.packPath(id))
	if fresh > 0 {
		if p.fresh, err = s.repack(p.fresh); err == nil {
			p.packs = append(p.packs, p.fresh[0].pack)
		}
	}
	return p.finish(err)
}

// mostly reports whether part is at least three quarters of whole.
func mostly(part, whole int64) bool { return part >= whole-whole/4 }

// chunksOf returns the hashes in the list at a location. The caller holds s.mu.
func (s *Store) chunksOf(at location) ([]Hash, error) {
	content := s.openAt(at)
	defer content.Close()
	list := make([]byte, at.size/sha256.Size*sha256.Size)
	if _, err := io.ReadFull(content, list); err != nil {
		return nil, err
	}
	hashes := make([]Hash, 0, len(list)/sha256.Size)
	for raw := range slices.Chunk(list, sha256.Size) {
		hashes = append(hashes, Hash(raw))
	}
	return hashes, nil
}

// lookup returns the location of an object that can be read to its end. One that has lost a chunk counts as missing, so
// that it is stored again. The caller holds s.mu.
func (s *Store) lookup(hash Hash) (location, bool) {
	at, ok := s.objects[hash]
	if !at.list || s.complete[hash] > 0 {
		return at, ok
	}
	chunks, err := s.chunksOf(at)
	if err != nil {
		return location{}, false
	}
	var size int64
	for _, chunk := range chunks {
		if s.objects[chunk].size == 0 {
			return location{}, false
		}
		size += s.objects[chunk].size
	}
	s.complete[hash] = size
	return at, true
}

// contentSize returns how many bytes reading an object gives, and 0 for one that is missing. The caller holds s.mu.
func (s *Store) contentSize(hash Hash) int64 {
	at, _ := s.lookup(hash)
	if at.list {
		return s.complete[hash]
	}
	return at.size
}

// joined reads chunks one after the other, with one pack open at a time.
type joined struct {
	store   *Store
	chunks  []Hash
	current io.ReadCloser
}

func (j *joined) Read(p []byte) (int, error) {
	for {
		if j.current != nil {
			n, err := j.current.Read(p)
			if !errors.Is(err, io.EOF) {
				return n, err
			} else if n > 0 {
				return n, nil
			}
		}
		if len(j.chunks) == 0 {
			return 0, io.EOF
		}
		if err := errors.Join(j.Close(), j.openNext()); err != nil {
			return 0, err
		}
	}
}

func (j *joined) openNext() error {
	j.store.mu.Lock()
	defer j.store.mu.Unlock()
	at, err := j.store.find(j.chunks[0])
	if err != nil {
		return fmt.Errorf("cannot read the stored chunk %s: %w", j.chunks[0], err)
	}
	j.current, j.chunks = j.store.openAt(at), j.chunks[1:]
	return nil
}

func (j *joined) Close() error {
	current := j.current
	j.current = nil
	if current == nil {
		return nil
	}
	return current.Close()
}
