package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/redact"
)

// NewID returns a run id that sorts by time.
func NewID() string {
	var random [3]byte
	_, _ = rand.Read(random[:])
	return time.Now().UTC().Format("20060102-150405-") + hex.EncodeToString(random[:])
}

// Path is where a run's journal is.
func Path(stateDir, run string) string { return filepath.Join(stateDir, "runs", run, "events.jsonl") }

// Writer appends to a run's journal. It is safe for concurrent use.
type Writer struct {
	run      string
	redactor *redact.Redactor
	fail     func(error)
	feed     *feed

	mu   sync.Mutex
	file *os.File
	// fileErr is the first error of the file. Nothing is written after a line that may be torn.
	fileErr error
	// copy is set by CopyTo, and copyErr is its first error.
	copy    io.WriteCloser
	copyErr error
	seq     int
	prev    string
}

// Create starts the journal of a new run.
//
// events, if not nil, gets each line in one Write, in order, once the line is in the file. The Writes come from
// another goroutine, so call Flush before anything that must not overtake them.
//
// failed, if not nil, is called once, with the first failure to record an event or to pass one on, before Append or
// Flush reports it. It must not call the Writer.
func Create(stateDir, run string, redactor *redact.Redactor, events io.Writer, failed func(error)) (*Writer, error) {
	return create(stateDir, Path(stateDir, run), run, redactor, events, failed)
}

func create(
	stateDir, path, run string, redactor *redact.Redactor, events io.Writer, failed func(error),
) (*Writer, error) {
	var file *os.File
	err := appdir.MakePrivate(stateDir)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the journal: %w; set NESTBOX_STATE_DIR to a directory of your own", err)
	}
	// The lock tells others that the run is live. A file system without locks only loses that.
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	var once sync.Once
	fail := func(err error) {
		if failed != nil {
			once.Do(func() { failed(err) })
		}
	}
	return &Writer{run: run, redactor: redactor, fail: fail, feed: newFeed(events, fail), file: file}, nil
}

// CopyTo gives each further line to a second record, such as the audit log. Unlike the reader of the events, it has the
// line when Append returns nil, and its failure is Append's. Close closes it.
func (w *Writer) CopyTo(record io.WriteCloser) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.copy = record
}

// Append records an event of the given agent. When it returns nil the event survives the death of this process. It
// waits for the reader of the events only while that is more than maxBacklog behind.
func (w *Writer) Append(agent string, event Event) error {
	roomAt, err := w.write(agent, event)
	if err != nil {
		w.fail(err)
		return err
	}
	// The event is on record whatever becomes of the reader, whose error goes to failed, Flush and Close.
	_ = w.feed.wait(context.Background(), roomAt)
	return nil
}

// Record is Append for a caller that learns of a failure through Create's failed.
func (w *Writer) Record(agent string, event Event) { _ = w.Append(agent, event) }

// Notice records each text as a warning for the user.
func (w *Writer) Notice(agent string, texts ...string) {
	for _, text := range texts {
		w.Record(agent, &Notice{Text: text})
	}
}

// write adds the event to the file and to the feed under one lock, so that both have the same order.
func (w *Writer) write(agent string, event Event) (roomAt int64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fileErr != nil {
		return 0, w.fileErr
	}
	*event.Head() = Header{
		V: Version, Seq: w.seq + 1, Type: typeOf(event), Time: time.Now().UTC(), Run: w.run, Agent: agent, Prev: w.prev,
	}
	noteRedactions(event, w.redactor)
	line, hash, err := w.seal(event)
	if err != nil {
		return 0, fmt.Errorf("cannot record a %s event: %w", typeOf(event), err)
	}
	if _, err := w.file.Write(line); err != nil {
		w.fileErr = fmt.Errorf("cannot write the journal: %w; free some space, or set NESTBOX_STATE_DIR", err)
		return 0, w.fileErr
	}
	w.seq, w.prev = w.seq+1, hash
	roomAt = w.feed.add(line)
	if w.copy == nil || w.copyErr != nil {
		// A failed copy has ended the run, whose winding up still belongs in the journal.
		return roomAt, nil
	}
	_, w.copyErr = w.copy.Write(line)
	if w.copyErr != nil {
		// The run must have ended before another event gets past the copy.
		w.fail(w.copyErr)
	}
	return roomAt, w.copyErr
}

// Flush waits until the reader of the events has every line appended so far. It returns the reader's error if there
// was one, or the cause of ctx if that ends first.
func (w *Writer) Flush(ctx context.Context) error { return w.feed.flush(ctx) }

// Sync puts the events so far on disk.
func (w *Writer) Sync() error { return w.file.Sync() }

// Close puts the journal on disk and then flushes. If only the reader failed, it returns the very error that failed
// was given.
func (w *Writer) Close() error {
	w.mu.Lock()
	syncErr := w.file.Sync()
	// A child process that is just starting shares the file, and would keep the run looking live.
	_ = unix.Flock(int(w.file.Fd()), unix.LOCK_UN)
	fileErr := errors.Join(syncErr, w.file.Close())
	if w.copy != nil {
		fileErr = errors.Join(fileErr, w.copy.Close())
	}
	w.mu.Unlock()
	readerErr := w.feed.close()
	if fileErr != nil {
		return errors.Join(fileErr, readerErr)
	}
	return readerErr
}

const hashField = `,"hash":"`

// seal returns an event's line. Its last field is the SHA-256 of all the bytes before that field.
func (w *Writer) seal(event Event) (line []byte, hash string, err error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(event); err != nil {
		return nil, "", err
	}
	body := bytes.TrimSuffix(out.Bytes(), []byte("}\n"))
	// The header ends with prev. It holds no secret, and a short one must not garble it.
	prev := []byte(`"prev":"` + w.prev + `"`)
	header := bytes.Index(body, prev) + len(prev)
	switch event.(type) {
	case *Snapshot, *Changes, *Refs:
		// These hold only the names and hashes that undo depends on.
	default:
		body = append(body[:header], w.redactor.JSON(body[header:])...)
	}
	sum := sha256.Sum256(body)
	hash = hex.EncodeToString(sum[:])
	return append(body, hashField+hash+"\"}\n"...), hash, nil
}

func typeOf(event Event) string {
	for name, prototype := range prototypes {
		if reflect.TypeOf(prototype) == reflect.TypeOf(event) {
			return name
		}
	}
	return event.Head().Type
}
