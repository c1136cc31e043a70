package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
)

// MaxRecord bounds a line of JSON Lines. The longest that nestbox writes holds a whole file of tasks, each byte of
// which JSON may write as six.
const MaxRecord = 256 << 20

// ErrLongLine is matched by the error for a line over its limit.
var ErrLongLine = errors.New("the line is over the limit")

// ReadLine is ReadBytes('\n'), but stops as soon as the line without its end is over limit, a whole number of MiB.
func ReadLine(r *bufio.Reader, limit int) ([]byte, error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := r.ReadSlice('\n')
		size += len(piece)
		if size > limit+1 || size > limit && err != nil {
			return nil, fmt.Errorf("%w of %d MiB", ErrLongLine, limit>>20)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.Join(append(pieces, piece), nil), err
		}
		pieces = append(pieces, bytes.Clone(piece))
	}
}
