package journal

import (
	"bytes"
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

	mu   sync.Mutex
	file *os.File
	// failed is the first error of the file. Nothing is written behind a line that may be torn.
	failed error
	mirror io.Writer
	seq    int
	prev   string
}

// Create starts the journal of a new run. mirror, if not nil, gets each line in one Write once it is in the file.
func Create(stateDir, run string, redactor *redact.Redactor, mirror io.Writer) (*Writer, error) {
	path := Path(stateDir, run)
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
	return &Writer{run: run, redactor: redactor, file: file, mirror: mirror}, nil
}

// Append records an event of the given agent. When it returns nil the event survives the death of this process.
func (w *Writer) Append(agent string, event Event) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failed != nil {
		return w.failed
	}
	*event.Head() = Header{
		V: Version, Seq: w.seq + 1, Type: typeOf(event), Time: time.Now().UTC(), Run: w.run, Agent: agent, Prev: w.prev,
	}
	line, hash, err := w.seal(event)
	if err != nil {
		return fmt.Errorf("cannot record a %s event: %w", typeOf(event), err)
	}
	if _, err := w.file.Write(line); err != nil {
		w.failed = fmt.Errorf("cannot write the journal: %w; free some space, or set NESTBOX_STATE_DIR", err)
		return w.failed
	}
	w.seq, w.prev = w.seq+1, hash
	if w.mirror != nil {
		if _, err := w.mirror.Write(line); err != nil {
			w.mirror = nil
			return fmt.Errorf("cannot pass on the run's events: %w", err)
		}
	}
	return nil
}

// Close puts the journal on disk.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.file.Sync(), w.file.Close())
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
