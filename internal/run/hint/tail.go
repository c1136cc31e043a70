package hint

import (
	"io"
	"sync"
)

// tailSize is how much of a stream's end is kept.
const tailSize = 8 << 10

// Tail keeps the end of a command's streams. It is safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	text []byte
}

// Tee returns a writer to both w and t, and nil for a nil w.
func (t *Tail) Tee(w io.Writer) io.Writer {
	if w == nil {
		return nil
	}
	return io.MultiWriter(t, w)
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p[max(len(p)-tailSize, 0):]...)
	if len(t.text) > 2*tailSize {
		t.text = t.text[:copy(t.text, t.text[len(t.text)-tailSize:])]
	}
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
