package redact

import (
	"errors"
	"io"
	"sync"
)

// errCut is the error of a stream that was flushed while a write was stuck.
var errCut = errors.New("the output was cut off while a write was stuck")

// Writer redacts a stream, wherever its writes cut it. Writes must come one at a time, but Flush may be called from
// another goroutine while one is stuck.
type Writer struct {
	redactor *Redactor
	to       io.Writer

	// mu is never held during a write to the destination.
	mu sync.Mutex
	// held is the end of the stream so far, which could be the start of a secret.
	held []byte
	// writing is set while the destination has out.
	writing bool
	out     []byte
	cut     bool
}

// Writer returns a Writer to w. Flush it at the stream's end.
func (r *Redactor) Writer(w io.Writer) *Writer { return &Writer{redactor: r, to: w} }

func (w *Writer) Write(p []byte) (int, error) {
	if len(w.redactor.secrets) == 0 {
		return w.to.Write(p)
	}
	return len(p), w.pass(p, false)
}

// Flush passes on what was held back in case it began a secret.
//
// If a write is still under way, the stream has not reached its end, and the rest of that secret may have been about
// to come. Flush then drops what was held back and fails at once, and so does every later call.
func (w *Writer) Flush() error { return w.pass(nil, true) }

func (w *Writer) pass(p []byte, final bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writing || w.cut {
		w.cut, w.held = true, nil
		return errCut
	}
	w.held = append(w.held, p...)
	if len(w.held) == 0 {
		return nil
	}
	out, rest := w.redactor.replace(w.out[:0], w.held, final)
	w.out, w.held = out, append(w.held[:0], rest...)
	return w.send(out)
}

// send writes to the destination. It is called with w.mu held, and releases it meanwhile.
func (w *Writer) send(out []byte) error {
	w.writing = true
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		w.writing = false
	}()
	_, err := w.to.Write(out)
	return err
}
