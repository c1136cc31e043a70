// Package stall ends a transfer in which no byte moves. A limit on the whole would have to depend on its size and on
// the link.
package stall

import (
	"context"
	"io"
	"sync/atomic"
	"time"
)

// checks is how often within its limit a transfer is looked at. A suspension of the process uses up one.
const checks = 20

// Watch sees the bytes of one transfer. It is safe for concurrent use.
type Watch struct{ moves atomic.Int64 }

func watch(ctx context.Context, limit time.Duration, cause error) (_ context.Context, _ *Watch, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &Watch{}
	go func() {
		var seen int64
		for idle := 0; idle < checks; idle++ {
			select {
			case <-ctx.Done():
				return
			case <-time.After(limit / checks):
			}
			if now := w.moves.Load(); now != seen || now == 0 {
				seen, idle = now, -1
			}
		}
		cancel(cause)
	}()
	return ctx, w, func() { cancel(nil) }
}

// Moved counts as a read or a write.
func (w *Watch) Moved() { w.moves.Add(1) }

// Rest stops the time until the next read or write.
func (w *Watch) Rest() { w.moves.Store(0) }

// Reader returns r, watched.
func (w *Watch) Reader(r io.Reader) io.Reader { return reader{r, w} }

// Writer returns out, watched.
func (w *Watch) Writer(out io.Writer) io.Writer { return writer{out, w} }

type reader struct {
	from  io.Reader
	watch *Watch
}

func (r reader) Read(p []byte) (int, error) {
	r.watch.Moved()
	return r.from.Read(p)
}

type writer struct {
	to    io.Writer
	watch *Watch
}

func (w writer) Write(p []byte) (int, error) {
	w.watch.Moved()
	return w.to.Write(p)
}
