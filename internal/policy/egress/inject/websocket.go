package inject

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// The bits in the first two bytes of a WebSocket frame, from RFC 6455.
const (
	finalBit     = 0x80
	reservedBits = 0x70
	controlBit   = 0x08
	opcodeBits   = 0x0f
	maskedBit    = 0x80

	length16, length64 = 126, 127
)

// maxFrame bounds the memory for one frame. A larger one goes on in fragments.
const maxFrame = 1 << 20

var errFrame = errors.New("the server sent a WebSocket frame that cannot be checked for the credential")

// CopyWebSocket copies a server's frames until they end, and scrubs each message, however it is fragmented.
func (s *Scrubber) CopyWebSocket(to io.Writer, from io.Reader) error {
	message := stream{scrubber: s}
	for {
		first, length, err := readFrameHead(from)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// A control frame may come between the fragments of a message.
		current := &message
		if first&controlBit != 0 {
			current = &stream{scrubber: s}
		}
		if err := copyFrame(to, from, current, first, length); err != nil {
			return err
		}
	}
}

func copyFrame(to io.Writer, from io.Reader, message *stream, first byte, length uint64) error {
	for head := first & opcodeBits; ; head = 0 {
		piece := make([]byte, min(length, maxFrame))
		if _, err := io.ReadFull(from, piece); err != nil {
			return err
		}
		length -= uint64(len(piece))
		payload := message.next(piece)
		if length == 0 && first&finalBit != 0 {
			head, payload = head|finalBit, append(payload, message.release(0)...)
			*message = stream{scrubber: message.scrubber}
		}
		if _, err := to.Write(append(frameHead(head, len(payload)), payload...)); err != nil || length == 0 {
			return err
		}
	}
}

func readFrameHead(from io.Reader) (first byte, length uint64, err error) {
	var head [2]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return 0, 0, err
	}
	// A reserved bit stands for an extension, such as compression.
	if head[0]&reservedBits != 0 || head[1]&maskedBit != 0 {
		return 0, 0, errFrame
	}
	var long [8]byte
	switch head[1] {
	case length16:
		_, err = io.ReadFull(from, long[6:])
	case length64:
		_, err = io.ReadFull(from, long[:])
	default:
		long[7] = head[1]
	}
	return head[0], binary.BigEndian.Uint64(long[:]), err
}

func frameHead(first byte, length int) []byte {
	switch {
	case length < length16:
		return []byte{first, byte(length)}
	case length <= math.MaxUint16:
		return binary.BigEndian.AppendUint16([]byte{first, length16}, uint16(length))
	}
	return binary.BigEndian.AppendUint64([]byte{first, length64}, uint64(length))
}
