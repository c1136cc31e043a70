package guestcopy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// MinHeld is the size below which a file's content is about as short as its hash, and so always travels.
const MinHeld = 256

// InStash returns the Target of a Held file that is in the stash, or of a File that is to be put there.
func InStash(sum [sha256.Size]byte) string { return hex.EncodeToString(sum[:]) }

// InSource returns the Target of a Held file that is at a path in one of Remote.Sources.
func InSource(index int, path string) string { return strconv.Itoa(index) + "/" + path }

// holdings are where a container finds content that need not travel. They only save time: whatever fails here, the
// content is sent. The zero value has none.
type holdings struct {
	stash   string
	sources []string
}

// openHoldings also removes the stash's earlier generations.
func openHoldings(r Remote) holdings {
	entries, _ := os.ReadDir(r.Stash)
	for _, entry := range entries {
		if generation, _ := strconv.Atoi(entry.Name()); generation < r.Generation {
			_ = os.RemoveAll(filepath.Join(r.Stash, entry.Name()))
		}
	}
	h := holdings{stash: filepath.Join(r.Stash, strconv.Itoa(r.Generation)), sources: r.Sources}
	_ = os.Mkdir(h.stash, 0o700)
	return h
}

// open returns the content of a Held change. No command can write the stash or a source, so names can be trusted.
func (h holdings) open(c Change) (*os.File, error) {
	path := filepath.Join(h.stash, c.Target)
	if number, below, inSource := strings.Cut(c.Target, "/"); inSource {
		index, err := strconv.Atoi(number)
		if err != nil || index < 0 || index >= len(h.sources) {
			return nil, errors.New("no such source")
		}
		path = filepath.Join(h.sources[index], below)
	}
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() != c.Size {
		return nil, errors.New("no such file")
	}
	return os.Open(path)
}

// keep puts in the stash what use reads of a file's content, if that is all of it.
func (h holdings) keep(content io.Reader, size int64, use func(io.Reader) error) error {
	if h.stash == "" || size < MinHeld {
		return use(content)
	}
	file, err := os.CreateTemp(h.stash, "new-")
	if err != nil {
		return use(content)
	}
	sum, kept := sha256.New(), &lenient{to: file}
	err = use(io.TeeReader(content, io.MultiWriter(sum, kept)))
	name := filepath.Join(h.stash, hex.EncodeToString(sum.Sum(nil)))
	if file.Close() != nil || kept.written != size || os.Rename(file.Name(), name) != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// lenient counts what it could write, and reports no failure.
type lenient struct {
	to      io.Writer
	written int64
}

func (l *lenient) Write(p []byte) (int, error) {
	n, _ := l.to.Write(p)
	l.written += int64(n)
	return len(p), nil
}
