package gitfilter

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// MaxPointer is greater than the size of any LFS pointer.
const MaxPointer = 1024

// pointerVersions are the first lines that git-lfs accepts. It writes the first.
var pointerVersions = []string{
	"version https://git-lfs.github.com/spec/v1",
	"version https://hawser.github.com/spec/v1",
	"version http://git-media.io/v/2",
}

// Pointer is what git stores in place of a file that LFS tracks.
type Pointer struct {
	// ID is the SHA-256 of the object, in hex digits.
	ID   string
	Size int64
	// extended is set if the object is not the file itself, but what an LFS extension made of it.
	extended bool
}

// ParsePointer reports whether data is a pointer.
func ParsePointer(data []byte) (p Pointer, ok bool) {
	if len(data) >= MaxPointer {
		return p, false
	}
	lines := strings.FieldsFunc(strings.TrimSpace(string(data)), func(c rune) bool { return c == '\n' || c == '\r' })
	all := len(lines)
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "ext-") })
	if len(lines) != 3 || !slices.Contains(pointerVersions, lines[0]) {
		return p, false
	}
	id, hasID := strings.CutPrefix(lines[1], "oid sha256:")
	digits, hasSize := strings.CutPrefix(lines[2], "size ")
	size, err := strconv.ParseInt(digits, 10, 64)
	return Pointer{id, size, all > 3}, hasID && isID(id) && hasSize && err == nil && size >= 0
}

func (p Pointer) text() []byte {
	return fmt.Appendf(nil, "%s\noid sha256:%s\nsize %d\n", pointerVersions[0], p.ID, p.Size)
}

// Name returns the object's path in a directory of LFS objects.
func (p Pointer) Name() string { return path.Join(p.ID[:2], p.ID[2:4], p.ID) }

// IsObject reports whether a path in a directory of LFS objects is that of an object. Such files never change.
func IsObject(name string) bool {
	id := path.Base(name)
	return isID(id) && name == Pointer{ID: id}.Name()
}

func isID(id string) bool { return len(id) == 64 && strings.Trim(id, "0123456789abcdef") == "" }
