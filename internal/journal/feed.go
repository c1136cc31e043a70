package journal

import (
	"context"
	"fmt"
	"io"
	"sync"
)

// maxBacklog is how many bytes the reader of a run's events may fall behind before Append waits for it. Beyond that,
// memory holds only the one line of each waiting Append.
const maxBacklog = 4 << 20

// feed passes lines to a reader from a goroutine of its own, which runs only while there are lines to pass.
// Positions count bytes from the start of the journal.
type feed struct {
	reader io.Writer
	fail   func(error)
	pumps  sync.WaitGroup

	mu sync.Mutex
	// progress is signalled when delivered or err changes.
	progress *sync.Cond
	// lines are waiting for the reader. The first stays in the list until its Write has returned.
	lines            [][]byte
	added, delivered int64
	err              error
}

func newFeed(reader io.Writer, fail func(error)) *feed {
	f := &feed{reader: reader, fail: fail}
	f.progress = sync.NewCond(&f.mu)
	return f
}

// add queues a line without waiting. It returns the position that the reader must reach for the line to fit in the
// backlog. A line of any size fits once it is the first.
func (f *feed) add(line []byte) (roomAt int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader == nil || f.err != nil {
		return 0
	}
	start := f.added
	f.added += int64(len(line))
	f.lines = append(f.lines, line)
	if len(f.lines) == 1 {
		f.pumps.Go(func() { f.pump(line) })
	}
	return min(start, f.added-maxBacklog)
}

func (f *feed) pump(line []byte) {
	for line != nil {
		_, err := f.reader.Write(line)
		if err != nil {
			err = fmt.Errorf("cannot pass on the run's events: %w", err)
			f.fail(err)
		}
		line = f.advance(err)
	}
}

// advance takes the result of the first line's Write, and returns the next line to write, or nil.
func (f *feed) advance(err error) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.progress.Broadcast()
	if err != nil {
		f.lines, f.err = nil, err
		return nil
	}
	f.delivered += int64(len(f.lines[0]))
	f.lines[0] = nil
	f.lines = f.lines[1:]
	if len(f.lines) == 0 {
		return nil
	}
	return f.lines[0]
}

// wait returns when the reader has reached the position or has failed, or when ctx ends.
func (f *feed) wait(ctx context.Context, position int64) error {
	stop := context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.progress.Broadcast()
	})
	defer stop()
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.err == nil && f.delivered < position {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		f.progress.Wait()
	}
	return f.err
}

func (f *feed) flush(ctx context.Context) error {
	f.mu.Lock()
	position := f.added
	f.mu.Unlock()
	return f.wait(ctx, position)
}

// close waits for the last line and for the goroutine. No call of add may follow.
func (f *feed) close() error {
	defer f.pumps.Wait()
	return f.flush(context.Background())
}
