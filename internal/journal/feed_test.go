package journal

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/nestbox/nestbox/internal/base/redact"
)

// gatedReader finishes one Write for each result sent to its gate, and every Write once the gate is closed.
type gatedReader struct {
	gate  chan error
	lines [][]byte
}

func (r *gatedReader) Write(line []byte) (int, error) {
	if err := <-r.gate; err != nil {
		return 0, err
	}
	r.lines = append(r.lines, bytes.Clone(line))
	return len(line), nil
}

// gatedJournal is a Writer whose reader is stuck until the test lets it go on.
type gatedJournal struct {
	*Writer
	gatedReader
	path     string
	failures []error
}

func newGatedJournal(t *testing.T) *gatedJournal {
	t.Helper()
	state := t.TempDir() + "/state"
	j := &gatedJournal{gatedReader: gatedReader{gate: make(chan error)}, path: Path(state, "run")}
	var err error
	j.Writer, err = Create(state, "run", redact.New(), &j.gatedReader, func(err error) {
		j.failures = append(j.failures, err)
	})
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func (j *gatedJournal) fileLines(t *testing.T) [][]byte {
	t.Helper()
	data, err := os.ReadFile(j.path)
	if err != nil {
		t.Fatal(err)
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	return lines[:len(lines)-1]
}

// finish frees the reader, closes the journal, and checks that the reader got each line of the file in one Write.
func (j *gatedJournal) finish(t *testing.T, want int) {
	t.Helper()
	close(j.gate)
	if err := j.Close(); err != nil || len(j.failures) > 0 {
		t.Fatalf("Close gave %v, and failed got %v", err, j.failures)
	}
	inFile := j.fileLines(t)
	if len(inFile) != want || len(j.lines) != want {
		t.Fatalf("the file has %d lines and the reader %d, want %d", len(inFile), len(j.lines), want)
	}
	for i := range inFile {
		if !bytes.Equal(inFile[i], j.lines[i]) {
			t.Errorf("the reader's line %d differs from the file's", i+1)
		}
	}
}

// begin runs f in the background until it returns or blocks. The result says whether it has returned.
func begin(f func()) *atomic.Bool {
	var returned atomic.Bool
	go func() {
		f()
		returned.Store(true)
	}()
	synctest.Wait()
	return &returned
}

func TestAStuckReaderStallsNoAppend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newGatedJournal(t)
		for range 100 {
			j.Notice("1", "one", "two")
		}
		j.finish(t, 200)
	})
}

func TestAFullBacklogMakesAppendWaitOutsideTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newGatedJournal(t)
		large := strings.Repeat("x", maxBacklog*2/3)
		j.Notice("1", large)
		second := begin(func() { j.Notice("2", large) })
		third := begin(func() { j.Notice("3", large) })
		if second.Load() || third.Load() {
			t.Error("Append did not wait for room")
		}
		if got := len(j.fileLines(t)); got != 3 {
			t.Errorf("a waiting Append kept another from the file, which has %d lines", got)
		}
		j.gate <- nil
		synctest.Wait()
		if !second.Load() || third.Load() {
			t.Errorf("with room for one, the second Append returned: %v, the third: %v", second.Load(), third.Load())
		}
		j.finish(t, 3)
	})
}

func TestALineLargerThanTheBacklogPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newGatedJournal(t)
		j.Notice(Root, strings.Repeat("x", maxBacklog+1))
		j.finish(t, 1)
	})
}

func TestFlushWaitsForEarlierLinesOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newGatedJournal(t)
		j.Notice(Root, "earlier")
		var err error
		flushed := begin(func() { err = j.Flush(t.Context()) })
		if flushed.Load() {
			t.Error("Flush returned before the reader had the line")
		}
		j.Notice(Root, "later")
		j.gate <- nil
		synctest.Wait()
		if !flushed.Load() || err != nil {
			t.Errorf("Flush returned: %v, with %v", flushed.Load(), err)
		}
		j.finish(t, 2)
	})
}

func TestFlushEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newGatedJournal(t)
		j.Notice(Root, "stuck")
		ctx, cancel := context.WithCancelCause(t.Context())
		var err error
		begin(func() { err = j.Flush(ctx) })
		cancel(io.ErrNoProgress)
		synctest.Wait()
		if !errors.Is(err, io.ErrNoProgress) {
			t.Errorf("Flush gave %v", err)
		}
		j.finish(t, 1)
	})
}

func TestAFailedReaderIsReportedOnceAndTheFileGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newGatedJournal(t)
		j.Notice(Root, "first")
		waiting := begin(func() { j.Notice(Root, strings.Repeat("x", maxBacklog)) })
		j.gate <- io.ErrClosedPipe
		if err := j.Flush(t.Context()); !errors.Is(err, io.ErrClosedPipe) || len(j.failures) != 1 {
			t.Fatalf("Flush gave %v, and failed got %v", err, j.failures)
		}
		synctest.Wait()
		if err := j.Append(Root, &RunEnd{}); err != nil || !waiting.Load() {
			t.Errorf("a later Append gave %v, and the waiting one returned: %v", err, waiting.Load())
		}
		if err := j.Close(); !errors.Is(j.failures[0], err) || len(j.failures) != 1 {
			t.Errorf("Close gave %v, and failed got %v", err, j.failures)
		}
		if got := len(j.fileLines(t)); got != 3 || len(j.lines) != 0 {
			t.Errorf("the file has %d lines and the reader %d", got, len(j.lines))
		}
	})
}

func TestAFailedFileIsReportedOnceAndByEveryAppend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newGatedJournal(t)
		if err := j.file.Close(); err != nil {
			t.Fatal(err)
		}
		j.Record(Root, &Notice{})
		err := j.Append(Root, &Notice{})
		if len(j.failures) != 1 || !errors.Is(err, j.failures[0]) || !errors.Is(err, os.ErrClosed) {
			t.Errorf("Append gave %v, and failed got %v", err, j.failures)
		}
		if err := j.Flush(t.Context()); err != nil || len(j.lines) != 0 {
			t.Errorf("the reader got %d lines that are not in the file (%v)", len(j.lines), err)
		}
	})
}
