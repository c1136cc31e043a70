package redact

import (
	"io"
	"testing"
	"testing/synctest"
)

func TestAFlushBehindAStuckWriteNeitherWaitsNorLeaks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, pipe := io.Pipe()
		w := New("hunter2").Writer(pipe)
		go func() {
			defer pipe.Close()
			_, _ = io.WriteString(w, "the key is hunt")
			// Without its start, the rest of the secret would not be recognised.
			if _, err := io.WriteString(w, "er2"); err == nil {
				t.Error("a write after the cut succeeded")
			}
			_ = w.Flush()
		}()
		synctest.Wait()
		if w.Flush() == nil {
			t.Error("the flush did not report the cut")
		}
		if got, _ := io.ReadAll(reader); string(got) != "the key is " {
			t.Errorf("got %q", got)
		}
	})
}
