package inject

import (
	"net/http"
	"sync"
	"time"
)

// A server that waits for its client may have ended a message with bytes that happen to begin a value. So many of them
// go out after such a pause. More do not occur by chance.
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
	paused *time.Timer
	closed bool
}

// Writer returns a Writer to w. Close it at the response's end.
func (s *Scrubber) Writer(w http.ResponseWriter) *Writer {
	return &Writer{to: w, stream: stream{scrubber: s}}
}

// Header implements http.ResponseWriter.
func (w *Writer) Header() http.Header { return w.to.Header() }

// WriteHeader implements http.ResponseWriter.
func (w *Writer) WriteHeader(status int) {
	w.stream.scrubber.Header(w.to.Header())
	w.to.WriteHeader(status)
}

// Write may overwrite p.
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.send(w.stream.next(p)); err != nil {
		return 0, err
	}
	switch {
	case len(w.stream.tail) == 0:
	case w.paused == nil:
		w.paused = time.AfterFunc(pause, w.afterPause)
	default:
		w.paused.Reset(pause)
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
	if !w.closed && len(w.stream.tail) <= mostByPause && w.send(w.stream.release()) == nil {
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
		_ = w.send(w.stream.release())
	}
	w.stream.scrubber.Header(w.to.Header())
}
