// Package archive keeps tar archives of images on this machine's disk, for engines that lack them. Each file of an
// archive is compressed once, as a piece named by its hash, so images share their layers. Gzip streams can be joined,
// which lets an archive be sent without compressing anything again, and without the layers that an engine has.
package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"time"
)

// version is that of an archive's index. One with another version counts as missing.
const version = 1

// Archive is the index of a kept archive.
type Archive struct {
	V       int       `json:"v"`
	Saved   time.Time `json:"saved"`
	Entries []entry   `json:"entries"`

	store *Store
}

type entry struct {
	Name string `json:"name"`
	Type byte   `json:"type"`
	Mode int64  `json:"mode"`
	Link string `json:"link,omitempty"`
	Size int64  `json:"size,omitempty"`
	// Piece is the SHA-256 of a regular file's content.
	Piece string `json:"piece,omitempty"`
}

// minLayer is the size from which a file is taken for a layer. Smaller ones, such as manifests, are always sent.
const minLayer = 64 << 10

// Layers returns the hashes of the files that Without can leave out.
func (a *Archive) Layers() (hashes []string) {
	for _, e := range a.Entries {
		if e.Size >= minLayer {
			hashes = append(hashes, e.Piece)
		}
	}
	return hashes
}

// Without returns the archive without the layers that has chooses.
func (a *Archive) Without(has func(hash string) bool) *Archive {
	rest := *a
	rest.Entries = nil
	for _, e := range a.Entries {
		if e.Size < minLayer || !has(e.Piece) {
			rest.Entries = append(rest.Entries, e)
		}
	}
	return &rest
}

// Size returns about how many bytes Write writes.
func (a *Archive) Size() (size int64) {
	for _, e := range a.Entries {
		if info, err := os.Stat(a.store.piecePath(e.Piece)); err == nil && e.Piece != "" {
			size += info.Size()
		}
	}
	return size
}

const blockSize = 512

// Write writes the archive as a gzip stream. The entries of the tar stream more follow its own, unless that is nil.
func (a *Archive) Write(w io.Writer, more io.Reader) error {
	// between holds what comes before the next piece.
	var between bytes.Buffer
	compressor := NewCompressor(w)
	compress := func(r io.Reader) error {
		compressor.Reset(w)
		if _, err := io.Copy(compressor, r); err != nil {
			return err
		}
		return compressor.Close()
	}
	for _, e := range a.Entries {
		header := &tar.Header{Typeflag: e.Type, Name: e.Name, Mode: e.Mode, Linkname: e.Link, Size: e.Size}
		if err := tar.NewWriter(&between).WriteHeader(header); err != nil {
			return err
		}
		if e.Piece == "" {
			continue
		}
		if err := compress(&between); err != nil {
			return err
		}
		if err := a.store.copyPiece(w, e.Piece); err != nil {
			return err
		}
		between.Write(make([]byte, -e.Size&(blockSize-1)))
	}
	if more == nil {
		more = bytes.NewReader(make([]byte, 2*blockSize))
	}
	return compress(io.MultiReader(&between, more))
}

// NewCompressor returns a gzip writer that keeps up with a network. Every engine reads gzip.
func NewCompressor(w io.Writer) *gzip.Writer {
	// The level is valid.
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	return compressor
}

// Repair removes those of the archive's pieces that are damaged, and reports whether it lacks any now.
func (a *Archive) Repair() (incomplete bool) {
	for _, e := range a.Entries {
		if e.Piece != "" && !a.store.isIntact(e.Piece) {
			_ = os.Remove(a.store.piecePath(e.Piece))
			incomplete = true
		}
	}
	return incomplete
}
