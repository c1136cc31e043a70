package inject

import (
	"net/http"
	"strconv"
	"sync"
	"time"
)

// A server may be waiting for its client, so what is held back goes out after a pause. If it ends in bytes that begin a
// value, so many of them go out too. More do not occur by chance.
const (
	pause       = 200 * time.Millisecond
	mostByPause = 3
)

// Writer is an http.ResponseWriter that scrubs the headers and the body, wherever writes cut that. The body must not
// be compressed: see Decode.
type Writer struct {
	to http.ResponseWriter

	mu     sync.Mutex
	stream stream
	// left is how much of the body is still to come. It is negative if that is not known.
	left int64
	// paused is running while waiting is set.
	paused          *time.Timer
	waiting, closed bool
}

// Writer returns a Writer to w. Close it at the response's end.
func (s *Scrubber) Writer(w http.ResponseWriter) *Writer {
	return &Writer{to: w, stream: stream{scrubber: s}, left: -1}
}

// Header implements http.ResponseWriter.
func (w *Writer) Header() http.Header { return w.to.Header() }

// WriteHeader implements http.ResponseWriter.
func (w *Writer) WriteHeader(status int) {
	w.stream.scrubber.Header(w.to.Header())
	length, err := strconv.ParseInt(w.to.Header().Get("Content-Length"), 10, 64)
	if err == nil && status >= http.StatusOK {
		w.left = length
	}
	w.to.WriteHeader(status)
}

// Write may overwrite p.
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	data := w.stream.next(p)
	w.left -= int64(len(p))
	if w.left == 0 {
		data = append(data, w.stream.release(0)...)
	}
	if err := w.send(data); err != nil {
		return 0, err
	}
	// The pause counts from the oldest byte that is held, or a trickle would never get out.
	held := len(w.stream.tail) - w.stream.sent
	switch {
	case held == 0, held > len(p) && w.waiting:
	case w.paused == nil:
		w.paused, w.waiting = time.AfterFunc(pause, w.afterPause), true
	default:
		w.paused.Reset(pause)
		w.waiting = true
	}
	return len(p), nil
}

func (w *Writer) send(data []byte) (err error) {
	if len(data) > 0 {
		_, err = w.to.Write(data)
	}
	return err
}

func (w *Writer) afterPause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = false
	keep := w.stream.scrubber.unfinished(w.stream.tail)
	if keep <= mostByPause {
		keep = 0
	}
	if !w.closed && w.send(w.stream.release(keep)) == nil {
		_ = http.NewResponseController(w.to).Flush()
	}
}

// Flush implements http.Flusher. What could be the start of a value stays behind.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = http.NewResponseController(w.to).Flush()
}

// Close scrubs the trailers. It sends what was held back only if the body is whole, since one that was cut off may
// end in most of a value.
func (w *Writer) Close(whole bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	if w.paused != nil {
		w.paused.Stop()
	}
	if whole {
		// The destination keeps its own error.
		_ = w.send(w.stream.release(0))
	}
	w.stream.scrubber.Header(w.to.Header())
}
