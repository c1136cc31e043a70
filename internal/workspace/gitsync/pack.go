package gitsync

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	defaultMaxBytes = 1 << 30
	maxObjects      = 1_000_000
)

// importPack adds the stream's objects to the repository, if they are valid and include all that the moves need. Until
// then they are in a quarantine directory, where git does not look.
func (g *session) importPack(stream io.Reader, limit int64, moves []Move) error {
	file, err := os.Create(filepath.Join(g.scratch, "stream"))
	if err != nil {
		return err
	}
	defer file.Close()
	count, err := measurePack(bufio.NewReaderSize(io.TeeReader(stream, file), 64<<10), limit, g.config.idLength/2)
	if err != nil {
		return fmt.Errorf("the pack is not usable: %w", err)
	}
	incoming := filepath.Join(g.scratch, "incoming")
	quarantine := g.with("GIT_OBJECT_DIRECTORY=" + incoming)
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	check := "--strict"
	if g.config.partial {
		// This leaves out the check of links, which knows nothing of promised objects. checkObjects makes it.
		check = "--fsck-objects"
	}
	if _, err := quarantine.pipe(file, "index-pack", check, "--stdin"); err != nil {
		return err
	}
	if err := quarantine.checkObjects(moves); err != nil || count == 0 {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(incoming, "pack"))
	if err != nil {
		return err
	}
	packs := filepath.Join(g.common, "objects", "pack")
	if !exists(g.common, "objects/pack") {
		w := newWriter(filepath.Dir(packs), g.owner)
		w.mkdir("pack")
		if err := w.close(); err != nil {
			return err
		}
	}
	// Git finds a pack by its .idx file, so that goes last.
	for _, suffix := range []string{".pack", ".rev", ".idx"} {
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, suffix) {
				if err := os.Rename(filepath.Join(incoming, "pack", name), filepath.Join(packs, name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// measurePack reads a pack to its end and returns the number of objects. Git bounds only a pack's compressed size,
// so this bounds what it unpacks to. It rejects deltas, which could hide their size.
func measurePack(pack *bufio.Reader, limit int64, hashSize int) (uint32, error) {
	var header [12]byte
	if _, err := io.ReadFull(pack, header[:]); err != nil {
		return 0, err
	}
	count := binary.BigEndian.Uint32(header[8:])
	if string(header[:8]) != "PACK\x00\x00\x00\x02" || count > maxObjects {
		return 0, errors.New("it has a bad header or too many objects")
	}
	left := limit
	for range count {
		first, err := pack.ReadByte()
		if err != nil {
			return 0, err
		}
		size := int64(first & 15)
		for b, shift := first, 4; b&0x80 != 0 && err == nil; shift += 7 {
			if shift > 53 {
				return 0, errors.New("an object has a bad size")
			}
			b, err = pack.ReadByte()
			size |= int64(b&0x7f) << shift
		}
		if kind := first >> 4 & 7; err != nil || kind < 1 || kind > 4 {
			return 0, errors.Join(err, errors.New("an object has a bad header"))
		}
		left -= size
		if left < 0 {
			return 0, tooLarge(limit)
		}
		object, err := zlib.NewReader(pack)
		if err != nil {
			return 0, err
		}
		if n, err := io.Copy(io.Discard, io.LimitReader(object, size+1)); err != nil || n != size {
			return 0, errors.Join(err, errors.New("an object is damaged"))
		}
	}
	if _, err := pack.Discard(hashSize); err != nil {
		return 0, err
	}
	if _, err := pack.ReadByte(); !errors.Is(err, io.EOF) {
		return 0, errors.Join(err, errors.New("it does not end after its objects"))
	}
	return count, nil
}

func tooLarge(limit int64) error { return fmt.Errorf("it holds more than %d bytes", limit) }

// limited is like io.LimitReader, but returns an error at the limit, and not EOF.
type limited struct {
	reader      io.Reader
	read, limit int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.reader.Read(p)
	l.read += int64(n)
	if l.read > l.limit {
		return 0, tooLarge(l.limit)
	}
	return n, err
}

// checkObjects checks that each new value is of the right type, and that all it leads to is there.
func (g *session) checkObjects(moves []Move) error {
	var ids, refs []string
	for _, m := range moves {
		for _, id := range g.required(m) {
			ids, refs = append(ids, id), append(refs, m.Ref)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	output, err := g.run(lines(ids), "cat-file", "--batch-check=%(objecttype)")
	if err != nil {
		return err
	}
	for i, kind := range strings.SplitN(output, "\n", len(ids)) {
		want := "commit"
		switch {
		case refs[i] == indexRef:
			want = "tree"
		case refs[i] == conflictsRef:
			want = "blob"
		case refs[i] == operationRef, strings.HasPrefix(refs[i], tags):
			want = kind
		}
		if strings.HasSuffix(kind, "missing") {
			return fmt.Errorf("%s needs the object %s, which is missing", refs[i], ids[i])
		}
		if kind != want {
			return fmt.Errorf("%s names a %s, not a %s", refs[i], kind, want)
		}
	}
	_, err = g.listObjects(ids, "--quiet", "--stdin", "--not", "--glob=refs/heads/*")
	return err
}

// required returns the objects that have to be there for a move.
func (g *session) required(m Move) []string {
	var ids []string
	switch {
	case m.Old == m.New, m.Ref == unbornRef:
	case m.Ref == operationRef:
		old, all := decodeOperation(m.Old).needed(), decodeOperation(m.New).needed()
		ids = slices.DeleteFunc(all, func(id string) bool { return slices.Contains(old, id) })
	case m.Ref == conflictsRef:
		for _, entry := range conflictsOf(m.New) {
			// In a partial clone a side of a conflict may be one that only the remote has.
			if entry.mode != submoduleMode && !g.config.partial {
				ids = append(ids, entry.id)
			}
		}
	default:
		ids = objects(m.New)
	}
	return ids
}

// listObjects walks from the revisions, and fails at a missing object unless a remote has promised it.
func (g *session) listObjects(revisions []string, options ...string) (string, error) {
	args := []string{"rev-list", "--objects"}
	if g.config.partial {
		args = append(args, "--missing=allow-promisor")
	}
	return g.run(lines(revisions), append(args, options...)...)
}
