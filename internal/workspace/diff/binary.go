package diff

import (
	"bufio"
	"compress/zlib"
	"crypto/sha1"
	"encoding/ascii85"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func copyContent(w io.Writer, s *snapshot.Store, e snapshot.Entry) error {
	if e.Kind == snapshot.Absent {
		return nil
	}
	r, err := s.Reader(e.Hash)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(w, r)
	return err
}

// blobID returns git's name for an entry's content, which git checks before it applies a binary patch.
func blobID(s *snapshot.Store, e snapshot.Entry) (string, error) {
	if e.Kind == snapshot.Absent {
		return hex.EncodeToString(make([]byte, sha1.Size)), nil
	}
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", e.Size)
	err := copyContent(sum, s, e)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// writeBinary writes the new content and then, for `git apply -R`, the old. It holds neither in memory.
func writeBinary(w *bufio.Writer, s *snapshot.Store, sec section) error {
	_, _ = w.WriteString("GIT binary patch\n")
	for _, e := range []snapshot.Entry{sec.after, sec.before} {
		fmt.Fprintf(w, "literal %d\n", e.Size)
		lines := &base85Lines{w: w}
		packer := zlib.NewWriter(lines)
		if err := copyContent(packer, s, e); err != nil {
			return err
		}
		if err := packer.Close(); err != nil {
			return err
		}
		if err := lines.flush(); err != nil {
			return err
		}
		_ = w.WriteByte('\n')
	}
	return nil
}

// base85Lines encodes bytes as the lines of a binary patch: a letter for their number, then five digits for every four.
type base85Lines struct {
	w    *bufio.Writer
	line [52]byte
	n    int
}

func (b *base85Lines) Write(data []byte) (int, error) {
	for done := 0; done < len(data); {
		n := copy(b.line[b.n:], data[done:])
		done, b.n = done+n, b.n+n
		if b.n == len(b.line) {
			if err := b.flush(); err != nil {
				return done, err
			}
		}
	}
	return len(data), nil
}

func (b *base85Lines) flush() error {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	const digits = "0123456789" + letters + "!#$%&()*+-;<=>?@^_`{|}~"
	if b.n == 0 {
		return nil
	}
	clear(b.line[b.n:])
	_ = b.w.WriteByte(letters[b.n-1])
	// Git has other digits than Ascii85, and no short form for four zeros.
	var encoded [65]byte
	for _, c := range encoded[:ascii85.Encode(encoded[:], b.line[:(b.n+3)&^3])] {
		if c == 'z' {
			_, _ = b.w.WriteString("00000")
		} else {
			_ = b.w.WriteByte(digits[c-'!'])
		}
	}
	b.n = 0
	return b.w.WriteByte('\n')
}
