package guestcopy

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
)

// Kind says what a path becomes. Its values are tar's type flags.
type Kind byte

// The kinds. As in an overlay file system, a character device stands for a deletion.
const (
	Deleted Kind = tar.TypeChar
	File    Kind = tar.TypeReg
	Dir     Kind = tar.TypeDir
	Link    Kind = tar.TypeSymlink
)

// Change is one entry of a stream. A stream is a tar archive, in which each directory comes before its contents.
type Change struct {
	Kind Kind
	// Path is slash-separated and relative.
	Path string
	// Mode holds the permission bits, as chmod numbers them.
	Mode uint32
	// Size is the length of a File's content.
	Size int64
	// Target is where a Link leads.
	Target string
}

const bufferSize = 64 << 10

// Writer writes a stream.
type Writer struct {
	out     *bufio.Writer
	archive *tar.Writer
}

// NewWriter starts a stream. The caller ends it with Close.
func NewWriter(w io.Writer) *Writer {
	out := bufio.NewWriterSize(w, bufferSize)
	return &Writer{out, tar.NewWriter(out)}
}

// Add writes a change. For a File it copies c.Size bytes of content, and returns io.EOF if there are fewer. For the
// other kinds, content may be nil.
func (w *Writer) Add(c Change, content io.Reader) error {
	header := &tar.Header{Typeflag: byte(c.Kind), Name: c.Path, Mode: int64(c.Mode), Size: c.Size, Linkname: c.Target}
	if err := w.archive.WriteHeader(header); err != nil || c.Kind != File {
		return err
	}
	_, err := io.CopyN(w.archive, content, c.Size)
	return err
}

// Close ends the stream. It does not close the underlying writer.
func (w *Writer) Close() error { return errors.Join(w.archive.Close(), w.out.Flush()) }

// Reader reads a stream. It validates nothing: a Change from a container can have any Kind, Path and Size.
type Reader struct{ archive *tar.Reader }

// NewReader returns a Reader, which may read past the end of the stream.
func NewReader(r io.Reader) *Reader {
	return &Reader{tar.NewReader(bufio.NewReaderSize(r, bufferSize))}
}

// Next returns the next change, or io.EOF after the last.
func (r *Reader) Next() (Change, error) {
	h, err := r.archive.Next()
	if err != nil {
		return Change{}, err
	}
	return Change{Kind(h.Typeflag), h.Name, uint32(h.Mode & 0o7777), h.Size, h.Linkname}, nil
}

// Read reads the content of the File that Next returned last.
func (r *Reader) Read(p []byte) (int, error) { return r.archive.Read(p) }
