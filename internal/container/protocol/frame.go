// Package protocol is the protocol between the host and a container: yamux streams over the container's stdin and
// stdout, each carrying frames of one kind byte, a four-byte length and a payload.
//
// The host opens the control stream, and one more for a command's stdin. The guest opens a stream for each
// request from inside the container; the first frame says what is asked for.
package protocol

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// Protocol changes whenever a host and a guest of different builds could misread each other.
const Protocol = 2

// Kind says what a frame holds.
type Kind byte

// The kinds of frame. KindStdout and KindStderr hold raw bytes, the others the JSON of the type of that name,
// in this package or in run/rpc.
const (
	KindHello Kind = iota + 1
	KindExec
	KindReady
	KindGo
	KindStdout
	KindStderr
	KindDeadline
	KindResize
	KindStop
	KindDisk
	KindExit
	KindSpawn
	KindAnswer
	KindJoin
	KindAssignment
	KindComplete
	KindCompletion
	KindCall
	KindCallResult
	KindProxy
	KindForward
	KindPort
	KindService
	KindGiveUp
	KindPicture
	KindLookUp
	KindMCP
	KindTrust
)

const headerSize = 5

// MaxChunk is the most output that one frame holds.
const MaxChunk = 64 << 10

// limit is the largest payload of a kind, and 0 for an unknown one.
func (k Kind) limit() int {
	switch k {
	case KindReady, KindGo, KindDeadline, KindResize, KindStop, KindDisk, KindJoin, KindProxy, KindForward, KindPort:
		return 8 << 10
	case KindStdout, KindStderr, KindLookUp, KindGiveUp:
		return MaxChunk
	case KindHello, KindExit, KindCallResult:
		return 2 << 20
	case KindPicture:
		return 12 << 20
	// JSON may write a byte as six. These hold six times a task, a reply, a reply with a patch, and a history.
	case KindExec, KindSpawn, KindService, KindAssignment, KindTrust:
		return 16 << 20
	case KindCompletion, KindCall, KindMCP:
		return 32 << 20
	case KindAnswer:
		return 40 << 20
	case KindComplete:
		return 64 << 20
	}
	return 0
}

// ErrProtocol marks a frame that the protocol does not allow.
var ErrProtocol = errors.New("protocol violation")

// Message is a frame's JSON payload.
type Message interface{ Kind() Kind }

// Frame is a received frame.
type Frame struct {
	Kind    Kind
	Payload []byte
}

// Decode fills m, which must be of the frame's kind.
func (f Frame) Decode(m Message) error {
	if f.Kind != m.Kind() {
		return fmt.Errorf("%w: got a frame of kind %d, want %d", ErrProtocol, f.Kind, m.Kind())
	}
	if err := json.Unmarshal(f.Payload, m); err != nil {
		return fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return nil
}

// Conn sends and receives frames. Any number of goroutines may send, and one may receive. It reads no further
// than the frame that it returns, so the stream can go on in another protocol.
type Conn struct {
	// Admit, if set, is asked before a payload of the given size is read.
	Admit func(size int64) error

	stream io.ReadWriter
	in     bytes.Buffer
	mu     sync.Mutex
	out    []byte
}

// NewConn frames a stream.
func NewConn(stream io.ReadWriter) *Conn { return &Conn{stream: stream} }

// Send writes m as one frame.
func (c *Conn) Send(m Message) error {
	payload, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return c.SendRaw(m.Kind(), payload)
}

// SendRaw writes one frame.
func (c *Conn) SendRaw(kind Kind, payload []byte) error {
	if err := checkSize(kind, uint64(len(payload))); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = binary.BigEndian.AppendUint32(append(c.out[:0], byte(kind)), uint32(len(payload)))
	c.out = append(c.out, payload...)
	_, err := c.stream.Write(c.out)
	if cap(c.out) > 2*MaxChunk {
		c.out = nil
	}
	return err
}

// Next reads a frame of one of the given kinds. Any other is refused before its payload is read, so a sender
// cannot use the size limit of a kind that it may not send. The payload is valid until the next call.
func (c *Conn) Next(kinds ...Kind) (Frame, error) {
	if c.in.Cap() > 4*MaxChunk {
		c.Forget()
	}
	var header [headerSize]byte
	if _, err := io.ReadFull(c.stream, header[:]); err != nil {
		return Frame{}, err
	}
	kind, size := Kind(header[0]), binary.BigEndian.Uint32(header[1:])
	if !slices.Contains(kinds, kind) {
		return Frame{}, fmt.Errorf("%w: a frame of kind %d is not allowed here", ErrProtocol, kind)
	}
	if err := checkSize(kind, uint64(size)); err != nil {
		return Frame{}, err
	}
	if c.Admit != nil {
		if err := c.Admit(int64(size)); err != nil {
			return Frame{}, err
		}
	}
	// The buffer grows with the bytes that arrive, not with the size that was claimed.
	c.in.Reset()
	if _, err := io.CopyN(&c.in, c.stream, int64(size)); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return Frame{}, err
	}
	return Frame{Kind: kind, Payload: c.in.Bytes()}, nil
}

// Forget lets go of the memory of the last frame, which stays valid for as long as the caller holds it.
func (c *Conn) Forget() { c.in = bytes.Buffer{} }

// Receive reads the next frame into m.
func (c *Conn) Receive(m Message) error {
	frame, err := c.Next(m.Kind())
	if err != nil {
		return err
	}
	return frame.Decode(m)
}

// Ask sends a request and reads its reply.
func (c *Conn) Ask(request, reply Message) error {
	if err := c.Send(request); err != nil {
		return err
	}
	return c.Receive(reply)
}

func checkSize(kind Kind, size uint64) error {
	if size > uint64(kind.limit()) {
		return fmt.Errorf("%w: a message of %d bytes is over the limit of %d", ErrProtocol, size, kind.limit())
	}
	return nil
}
