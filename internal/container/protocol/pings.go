package protocol

import (
	"encoding/binary"
	"fmt"
	"io"
)

// The layout of a yamux frame's header.
const (
	muxHeaderSize   = 12
	muxTypeOffset   = 1
	muxLengthOffset = 8
	muxTypeData     = 0
	muxTypePing     = 2
)

// noPings ends a pipe on which the guest sends a yamux ping. Ours never does, and yamux answers each in a goroutine
// of its own, without a bound.
type noPings struct {
	io.ReadWriteCloser
	header [muxHeaderSize]byte
	// have is how much of the next header has been seen, and body how much of a frame's data is still to come.
	have int
	body uint64
}

func (f *noPings) Read(p []byte) (int, error) {
	n, err := f.ReadWriteCloser.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		skipped := min(f.body, uint64(len(rest)))
		f.body, rest = f.body-skipped, rest[skipped:]
		copied := copy(f.header[f.have:], rest)
		f.have, rest = f.have+copied, rest[copied:]
		if f.have < muxHeaderSize {
			continue
		}
		f.have = 0
		switch f.header[muxTypeOffset] {
		case muxTypeData:
			f.body = uint64(binary.BigEndian.Uint32(f.header[muxLengthOffset:]))
		case muxTypePing:
			return 0, fmt.Errorf("%w: a ping", ErrProtocol)
		}
	}
	return n, err
}
