// Package truncate keeps both ends of a stream of any length, as valid text, in bounded memory.
package truncate

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Buffer is an io.Writer. It is not safe for concurrent use.
type Buffer struct {
	limit      int
	head, tail []byte
	total      int64
}

// New returns a Buffer that keeps up to limit characters.
func New(limit int) *Buffer { return &Buffer{limit: limit} }

// side is enough bytes for half of the characters, however wide they are.
func (b *Buffer) side() int { return (b.limit + 1) / 2 * utf8.UTFMax }

func (b *Buffer) Write(p []byte) (int, error) {
	b.total += int64(len(p))
	toHead := min(len(p), b.side()-len(b.head))
	b.head = append(b.head, p[:toHead]...)
	b.tail = append(b.tail, p[max(toHead, len(p)-2*b.side()):]...)
	if len(b.tail) > 4*b.side() {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-2*b.side():])]
	}
	return len(p), nil
}

// Len is the number of bytes written.
func (b *Buffer) Len() int64 { return b.total }

// Cut reports whether more was written than the limit.
func (b *Buffer) Cut() bool {
	return int64(len(b.head)+len(b.tail)) < b.total || utf8.RuneCountInString(string(b.head)+string(b.tail)) > b.limit
}

// String returns what was written. Past the limit it returns both ends, and between them how much it dropped.
// Invalid UTF-8 and NUL, which some providers refuse, are replaced.
func (b *Buffer) String() string {
	kept := string(b.head) + string(b.tail)
	if !b.Cut() {
		return valid(kept)
	}
	headEnd, tailStart := 0, len(kept)
	for range b.limit / 2 {
		_, size := utf8.DecodeRuneInString(kept[headEnd:])
		headEnd += size
		_, size = utf8.DecodeLastRuneInString(kept[:tailStart])
		tailStart -= size
	}
	dropped := b.total - int64(headEnd+len(kept)-tailStart)
	return fmt.Sprintf("%s\n[... %d bytes dropped ...]\n%s", valid(kept[:headEnd]), dropped, valid(kept[tailStart:]))
}

func valid(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
