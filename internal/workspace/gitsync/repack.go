package gitsync

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Packs remembers which objects each pack has held. `git gc`, which git also starts by itself, writes the whole history
// to a pack with a new name, and this tells how little of that is new. It is safe for concurrent use.
type Packs struct {
	mu sync.Mutex
	// ids has the first 64 bits of each id, in order, by the path of the pack's index in the objects directory.
	ids map[string][]uint64
}

// SendRepacked finds the packs of which most objects are in the files that a copy of the objects directory has. It
// calls send with a directory that holds the rest of their objects, unless there are none, and returns those packs'
// files, which the copy then does not need. Call it before each copying, the first one too.
func (r *Repo) SendRepacked(
	ctx context.Context, packs *Packs, has []string, send func(dir string) error,
) (needless []string, err error) {
	var missing []string
	objects := filepath.Join(r.common, "objects")
	entries, _ := os.ReadDir(filepath.Join(objects, "pack"))
	for _, entry := range entries {
		name := "pack/" + entry.Name()
		if !entry.Type().IsRegular() || !IsObject(name) || path.Ext(name) != ".idx" || slices.Contains(has, name) {
			continue
		}
		if rest, few := packs.compare(objects, name, r.config.idLength/2, has); few {
			missing = append(missing, rest...)
			needless = append(needless, name, strings.TrimSuffix(name, ".idx")+".pack")
		}
	}
	if len(missing) == 0 {
		return needless, nil
	}
	// Where no pack can be made, as in a repository that cannot be written, the whole packs do as well.
	g, err := r.session(ctx)
	if err != nil {
		return nil, ctx.Err()
	}
	defer g.close()
	dir := filepath.Join(g.scratch, "incoming")
	if _, err := g.run(lines(missing), "pack-objects", "--quiet", filepath.Join(dir, "pack", "pack")); err != nil {
		return nil, ctx.Err()
	}
	return needless, send(dir)
}

// compare returns the ids in a pack's index that none of the files has, if those are at most half of them.
func (p *Packs) compare(objects, index string, idSize int, files []string) (missing []string, few bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.ids[index]; known && len(files) == 0 {
		return nil, false
	}
	ids, err := readPackIndex(objects, index, idSize)
	if err != nil {
		return nil, false
	}
	var own, had []uint64
	for id := range slices.Chunk(ids, idSize) {
		own = append(own, binary.BigEndian.Uint64(id))
	}
	if p.ids == nil {
		p.ids = map[string][]uint64{}
	}
	p.ids[index] = own
	for _, name := range files {
		if loose, err := hex.DecodeString(strings.Replace(name, "/", "", 1)); err == nil && len(loose) == idSize {
			had = append(had, binary.BigEndian.Uint64(loose))
		}
		had = append(had, p.ids[name]...)
	}
	slices.Sort(had)
	for i, id := range own {
		if _, found := slices.BinarySearch(had, id); found {
			continue
		}
		if len(had) == 0 || len(missing) >= len(own)/2 {
			return nil, false
		}
		missing = append(missing, hex.EncodeToString(ids[i*idSize:][:idSize]))
	}
	return missing, true
}

// maxIndexed bounds the objects of a pack whose index is read. A larger pack is copied as it is.
const maxIndexed = 4 << 20

// readPackIndex returns the ids in an index of version 2, one after the other.
func readPackIndex(objects, name string, idSize int) ([]byte, error) {
	file, err := os.OpenInRoot(objects, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The last of the 256 counts after the signature is that of all objects.
	var header [8 + 256*4]byte
	if _, err := io.ReadFull(file, header[:]); err != nil {
		return nil, err
	}
	count := binary.BigEndian.Uint32(header[len(header)-4:])
	if string(header[:8]) != "\xfftOc\x00\x00\x00\x02" || count > maxIndexed {
		return nil, errors.New("the index has another version, or too many objects")
	}
	ids := make([]byte, int(count)*idSize)
	_, err = io.ReadFull(file, ids)
	return ids, err
}
