package guestcopy

import (
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// window is small, since a host may have hundreds of streams at once. A reader refuses a stream that needs more.
const window = 1 << 20

var encoders = sync.Pool{New: func() any {
	// The options are valid.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(window), zstd.WithLowerEncoderMem(true))
	return encoder
}}

// Compress gives w, compressed, what produce writes. After an error the stream has no end, so no reader accepts it.
func Compress(w io.Writer, produce func(io.Writer) error) error {
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	defer encoder.Reset(nil)
	encoder.Reset(w)
	if err := produce(encoder); err != nil {
		return err
	}
	return encoder.Close()
}

// Decompress gives use what Compress was given. It is for use to bound how much it reads.
func Decompress(r io.Reader, use func(io.Reader) error) error {
	decoder, err := zstd.NewReader(r,
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return err
	}
	defer decoder.Close()
	return use(decoder)
}
