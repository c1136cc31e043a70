package archive

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/nestbox/nestbox/internal/base/appdir"
)

const (
	// maxBytes bounds one archive's files, and what all archives take on disk when a run starts.
	maxBytes = 20 << 30
	// maxEntries bounds an archive's files, and maxName their names.
	maxEntries, maxName = 4096, 1024
	lockPoll            = 50 * time.Millisecond
)

// Store is the directory of all archives. It is safe for concurrent use, also by several processes.
type Store struct {
	dir string
	// inUse is shared by all that have the Store open. Only who has it alone removes anything.
	inUse *flock.Flock
}

func locate() (*Store, error) {
	support, err := appdir.Support()
	if err != nil {
		return nil, err
	}
	return &Store{dir: filepath.Join(support, "images"), inUse: flock.New(filepath.Join(support, "images.lock"))}, nil
}

// Open opens the Store. If no run has it open, it first removes the archives that are old or too many. The caller
// closes it.
func Open(ctx context.Context) (*Store, error) {
	s, err := locate()
	if err != nil {
		return nil, err
	}
	if alone, _ := s.inUse.TryLock(); alone {
		s.prune(maxBytes)
		_ = s.inUse.Unlock()
	}
	if _, err := s.inUse.TryRLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", s.inUse.Path(), err)
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close lets others remove archives again.
func (s *Store) Close() error { return s.inUse.Close() }

const indexSuffix, pieceSuffix = ".json", ".gz"

func (s *Store) keyPath(key string) string {
	return filepath.Join(s.dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(key))))
}

func (s *Store) piecePath(hash string) string {
	return filepath.Join(s.dir, filepath.Base(hash)+pieceSuffix)
}

// Get returns the archive with a key, or nil if it is missing in whole or in part.
func (s *Store) Get(key string) *Archive {
	path := s.keyPath(key) + indexSuffix
	a := s.readIndex(path)
	if a != nil {
		// The time tells which archives are still in use.
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
	return a
}

func (s *Store) readIndex(path string) *Archive {
	a := &Archive{store: s}
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, a) != nil || a.V != version {
		return nil
	}
	for _, e := range a.Entries {
		if e.Piece != "" && !s.hasPiece(e.Piece) {
			return nil
		}
	}
	return a
}

func (s *Store) hasPiece(hash string) bool {
	_, err := os.Stat(s.piecePath(hash))
	return err == nil
}

// Once returns the archive with a key. If there is none, one caller at a time gets to call create, which should Put it.
// That caller gets nil, with the error of create.
func (s *Store) Once(ctx context.Context, key string, create func() error) (*Archive, error) {
	if a := s.Get(key); a != nil {
		return a, nil
	}
	lock := flock.New(s.keyPath(key) + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("waiting for an image that is being made elsewhere: %w", err)
	}
	defer lock.Close()
	if a := s.Get(key); a != nil {
		return a, nil
	}
	return nil, create()
}

// Put keeps an untrusted tar stream under the keys. An archive appears whole or not at all.
func (s *Store) Put(stream io.Reader, keys ...string) error {
	a, files := &Archive{V: version, Saved: time.Now()}, tar.NewReader(stream)
	for room := int64(maxBytes); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		e := entry{Name: header.Name, Type: header.Typeflag, Mode: header.Mode, Link: header.Linkname}
		if header.Size > room || len(a.Entries) == maxEntries || len(e.Name)+len(e.Link) > maxName {
			return fmt.Errorf("it is over %d GiB or %d files", maxBytes>>30, maxEntries)
		}
		if e.Type == tar.TypeReg {
			e.Size, room = header.Size, room-header.Size
			if e.Piece, err = s.putPiece(e.Name, files); err != nil {
				return err
			}
		}
		a.Entries = append(a.Entries, e)
	}
	if len(a.Entries) == 0 {
		return errors.New("it is empty")
	}
	index, err := json.Marshal(a)
	for _, key := range keys {
		if err == nil {
			err = renameio.WriteFile(s.keyPath(key)+indexSuffix, index, 0o600, renameio.WithTempDir(s.dir))
		}
	}
	return err
}

func (s *Store) putPiece(name string, content io.Reader) (hash string, err error) {
	sum := sha256.New()
	// Newer engines name each file by its hash, which spares compressing a layer that is here already.
	if named, ok := strings.CutPrefix(name, "blobs/sha256/"); ok && s.hasPiece(named) {
		if _, err = io.Copy(sum, content); err == nil && hex.EncodeToString(sum.Sum(nil)) != named {
			err = fmt.Errorf("its file %q is damaged", name)
		}
		return named, err
	}
	file, err := os.CreateTemp(s.dir, "new-")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	buffer := bufio.NewWriterSize(file, 64<<10)
	compressor := NewCompressor(buffer)
	_, err = io.Copy(io.MultiWriter(compressor, sum), content)
	if err := errors.Join(err, compressor.Close(), buffer.Flush(), file.Sync()); err != nil {
		return "", err
	}
	hash = hex.EncodeToString(sum.Sum(nil))
	return hash, os.Rename(file.Name(), s.piecePath(hash))
}

func (s *Store) copyPiece(w io.Writer, hash string) error {
	file, err := os.Open(s.piecePath(hash))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

func (s *Store) isIntact(hash string) bool {
	file, err := os.Open(s.piecePath(hash))
	if err != nil {
		return false
	}
	defer file.Close()
	content, err := gzip.NewReader(file)
	if err != nil {
		return false
	}
	sum := sha256.New()
	_, err = io.Copy(sum, content)
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == hash
}
