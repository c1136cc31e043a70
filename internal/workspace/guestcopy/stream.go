package guestcopy

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"strconv"
	"time"
)

// Kind says what a path becomes. Its values are tar's type flags.
type Kind byte

// The kinds. As in an overlay file system, a character device stands for a deletion. Touched is a path of which only
// the Time changes, and Measured a File without its content. Held is a File whose content the reader has.
const (
	Deleted  Kind = tar.TypeChar
	File     Kind = tar.TypeReg
	Dir      Kind = tar.TypeDir
	Link     Kind = tar.TypeSymlink
	Touched  Kind = tar.TypeFifo
	Measured Kind = tar.TypeBlock
	Held     Kind = tar.TypeLink
)

// Clock is the Path of a Touched change that tells the time by the clock of the stream's writer.
const Clock = "."

// Change is one entry of a stream. A stream is a tar archive, in which each directory comes before its contents.
type Change struct {
	Kind Kind
	// Path is slash-separated and relative.
	Path string
	// Mode holds the permission bits, as chmod numbers them.
	Mode uint32
	// Size is the length of a File's content.
	Size int64
	// Target is where a Link leads. For a Held file, and a File that is to be kept, see InStash and InSource.
	Target string
	// Time is the modification time. The zero time stands for the moment at which the stream is applied.
	Time time.Time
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
	if !c.Time.IsZero() {
		// Tar's own field has whole seconds, and a PAX record for the rest would add a kilobyte to every entry.
		header.Uname = strconv.FormatInt(c.Time.UnixNano(), 10)
	}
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
	c := Change{Kind: Kind(h.Typeflag), Path: h.Name, Mode: uint32(h.Mode & 0o7777), Size: h.Size, Target: h.Linkname}
	if nanoseconds, err := strconv.ParseInt(h.Uname, 10, 64); err == nil {
		c.Time = time.Unix(0, nanoseconds)
	}
	return c, nil
}

// Read reads the content of the File that Next returned last.
func (r *Reader) Read(p []byte) (int, error) { return r.archive.Read(p) }
