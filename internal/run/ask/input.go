package ask

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

// Input keeps piped data as commands read it, so that a corrected command gets it from the start. It never reads
// ahead, so a pipe that stays open holds nothing up.
type Input struct {
	source io.Reader
	spool  *os.File
	limit  int64
	kept   atomic.Int64
	lost   atomic.Bool

	// mu is held during a read of source, which can outlast the command that began it.
	mu    sync.Mutex
	taken int64
}

// NewInput keeps up to limit bytes in a file without a name. More than that still reaches the first command.
func NewInput(source io.Reader, limit int64) (*Input, error) {
	spool, err := os.CreateTemp("", "nestbox-stdin-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(spool.Name()); err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return &Input{source: source, spool: spool, limit: limit}, nil
}

// Close drops what was kept.
func (in *Input) Close() { _ = in.spool.Close() }

// Whole reports whether all that has been read was kept, so that a new Reader would get all of it.
func (in *Input) Whole() bool { return !in.lost.Load() }

// Reader reads the data from its start.
func (in *Input) Reader() io.Reader { return &inputReader{in: in} }

type inputReader struct {
	in     *Input
	offset int64
}

func (r *inputReader) Read(p []byte) (int, error) {
	n, err := r.in.readAt(p, r.offset)
	r.offset += int64(n)
	return n, err
}

func (in *Input) readAt(p []byte, offset int64) (int, error) {
	kept := in.kept.Load()
	if offset >= kept {
		in.mu.Lock()
		defer in.mu.Unlock()
		kept = in.kept.Load()
	}
	if offset < kept {
		return in.spool.ReadAt(p[:min(int64(len(p)), kept-offset)], offset)
	}
	if offset != in.taken {
		in.lost.Store(true)
		return 0, errors.New("the piped input was too large to keep")
	}
	n, err := in.source.Read(p)
	in.taken += int64(n)
	if in.taken > in.limit || !in.Whole() {
		in.lost.Store(true)
	} else if _, err := in.spool.Write(p[:n]); err != nil {
		in.lost.Store(true)
	} else {
		in.kept.Store(in.taken)
	}
	return n, err
}
