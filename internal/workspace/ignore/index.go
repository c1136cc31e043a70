package ignore

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

const (
	maxIndex = 256 << 20
	sha1Size = 20
)

// trackedFiles returns the paths in a repository's index. For a split index it adds those of every shared index, which
// may hold files that are no longer tracked.
func trackedFiles(index string) []string {
	dir := filepath.Dir(index)
	var names []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != filepath.Base(index) && !strings.HasPrefix(entry.Name(), "sharedindex.") {
			continue
		}
		data, _, _ := safefs.ReadBelow(dir, entry.Name(), maxIndex)
		// An index does not say which hash it uses, but it makes sense with only one.
		listed, ok := indexNames(data, sha1Size)
		if !ok {
			listed, _ = indexNames(data, sha256.Size)
		}
		names = append(names, listed...)
	}
	return names
}

// indexNames reads the paths of an index, as gitformat-index(5) describes it. go-git cannot read one with SHA-256.
func indexNames(data []byte, hashSize int) (names []string, ok bool) {
	const headerSize, statSize, extendedFlag, lengthMask = 12, 40, 0x4000, 0xfff
	if len(data) < headerSize || string(data[:4]) != "DIRC" {
		return nil, false
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	data, name := data[headerSize:], ""
	for range count {
		start := statSize + hashSize + 2
		if len(data) < start+2 {
			return nil, false
		}
		flags := binary.BigEndian.Uint16(data[start-2:])
		if flags&extendedFlag != 0 {
			start += 2
		}
		kept := 0
		if version == 4 {
			dropped, width := offsetNumber(data[start:])
			kept, start = len(name)-dropped, start+width
		}
		length := bytes.IndexByte(data[start:], 0)
		if kept < 0 || length < 0 || min(kept+length, lengthMask) != int(flags&lengthMask) {
			return nil, false
		}
		name = name[:kept] + string(data[start:start+length])
		end := start + length + 1
		if version < 4 {
			end = (end + 7) &^ 7
		}
		names, data = append(names, name), data[min(end, len(data)):]
	}
	return names, true
}

// offsetNumber reads git's number of variable width, from at most three bytes.
func offsetNumber(data []byte) (n, width int) {
	n = -1
	for _, b := range data[:min(len(data), 3)] {
		n, width = (n+1)<<7|int(b&0x7f), width+1
		if b&0x80 == 0 {
			break
		}
	}
	return max(n, 0), width
}
