package volume

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Bounds on the changes that come out of a container.
const (
	maxChanges = 1_000_000
	maxPath    = 4096
	maxDepth   = 256
)

// send writes changes as a stream. It leaves out a file that was too large to be stored.
func send(w io.Writer, store *snapshot.Store, changes []snapshot.Change) error {
	out := bufio.NewWriterSize(w, 64<<10)
	archive := tar.NewWriter(out)
	for _, c := range changes {
		if err := sendChange(archive, store, c); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(archive.Close(), out.Flush())
}

func sendChange(archive *tar.Writer, store *snapshot.Store, c snapshot.Change) error {
	header := &tar.Header{Typeflag: typeDeleted, Name: c.Path, Mode: int64(c.After.Mode)}
	switch c.After.Kind {
	case snapshot.Dir:
		header.Typeflag = tar.TypeDir
	case snapshot.Link:
		target, err := store.Bytes(c.After.Hash)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
	case snapshot.File:
		content, err := store.Reader(c.After.Hash)
		if err != nil {
			return err
		}
		defer content.Close()
		header.Typeflag, header.Size = tar.TypeReg, c.After.Size
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = io.CopyN(archive, content, header.Size)
		return err
	}
	return archive.WriteHeader(header)
}

// receive stores the content of a stream that is not to be trusted, and returns its changes, without their Before.
func receive(r io.Reader, store *snapshot.Store, maxBytes int64) ([]snapshot.Change, error) {
	archive := tar.NewReader(bufio.NewReaderSize(r, 64<<10))
	var changes []snapshot.Change
	for left := maxBytes; ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return changes, nil
		} else if err != nil {
			return nil, err
		}
		// Names count too, since they are held in memory.
		if left -= header.Size + int64(len(header.Name)+len(header.Linkname)); left < 0 || header.Size > maxBytes || len(changes) == maxChanges {
			return nil, fmt.Errorf("its changes are over %s or %d files; have it remove what it does not need, or raise --snapshot-size",
				units.BytesSize(float64(maxBytes)), maxChanges)
		}
		if err := checkPath(header.Name); err != nil {
			return nil, err
		}
		after, err := receiveEntry(header, archive, store)
		if err != nil {
			return nil, err
		}
		changes = append(changes, snapshot.Change{Path: header.Name, After: after})
	}
}

func checkPath(path string) error {
	names := strings.Split(path, "/")
	for _, name := range names {
		if !snapshot.ValidName(name) || len(path) > maxPath || len(names) > maxDepth {
			return fmt.Errorf("its changes hold the path %.100q, which is too long or leads out of the workspace", path)
		}
	}
	return nil
}

func receiveEntry(header *tar.Header, content io.Reader, store *snapshot.Store) (e snapshot.Entry, err error) {
	switch {
	case header.Typeflag == typeDeleted:
	case header.Typeflag == tar.TypeDir:
		e = snapshot.Entry{Kind: snapshot.Dir, Mode: fs.FileMode(header.Mode & 0o777)}
	case header.Typeflag == tar.TypeReg:
		e = snapshot.Entry{Kind: snapshot.File, Mode: fs.FileMode(header.Mode & 0o777)}
		e.Hash, e.Size, err = store.Put(content)
	case header.Typeflag == tar.TypeSymlink && header.Linkname != "" && len(header.Linkname) < maxPath:
		e = snapshot.Entry{Kind: snapshot.Link, Size: int64(len(header.Linkname))}
		e.Hash, err = store.PutBytes([]byte(header.Linkname))
	default:
		err = fmt.Errorf("its changes hold %q, which is no file, directory or link", header.Name)
	}
	return e, err
}
