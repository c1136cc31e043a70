package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

// lockTimeout keeps a stopped process that holds the lock from hanging every run.
const lockTimeout = 10 * time.Second

// Appender adds the commands of one run to a file that runs share. It is safe for concurrent use.
type Appender struct {
	mu   sync.Mutex
	file *os.File
	tree *transcript.Tree
}

// Open opens the file at path, making it and its directory if need be.
func Open(path string) (*Appender, error) {
	file, err := openNoLinks(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the audit log: %w; "+
			"set logging.path to a regular file of your own, with no link in its path", err)
	}
	return &Appender{file: file, tree: transcript.NewTree()}, nil
}

// openNoLinks refuses links, since the path may lie where an earlier command could plant one.
func openNoLinks(path string) (*os.File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// A link directly in /, as /home is on some systems, is the system's own.
	for dir := filepath.Dir(path); filepath.Dir(dir) != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return nil, fmt.Errorf("%s is a link", dir)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	const flags = os.O_RDWR | os.O_CREATE | os.O_APPEND | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
	file, err := os.OpenFile(path, flags, 0o600)
	if errors.Is(err, unix.ELOOP) {
		return nil, fmt.Errorf("%s is a link", path)
	} else if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(file.Fd()), &stat)
	switch {
	case err != nil:
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		err = fmt.Errorf("%s is not a regular file", path)
	case stat.Nlink > 1:
		err = fmt.Errorf("%s has another hard link", path)
	default:
		return file, nil
	}
	return nil, errors.Join(err, file.Close())
}

// Write takes one line of a journal. When it returns nil, the line's record, if it has one, is in the file.
func (a *Appender) Write(line []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	event, err := journal.Decode(line)
	if err != nil {
		return 0, fmt.Errorf("cannot make an audit record: %w", err)
	}
	if record := a.recordOf(event); record != nil {
		if err := a.append(record); err != nil {
			return 0, fmt.Errorf("cannot write the audit log %s: %w; free some space, or change logging.path",
				a.file.Name(), err)
		}
	}
	return len(line), nil
}

// recordOf returns the record that an event calls for, or nil.
func (a *Appender) recordOf(event journal.Event) *Record {
	at := a.tree.Add(event)
	switch e := event.(type) {
	case *journal.CommandStart:
		return newRecord(TypeDecision, a.tree, e)
	case *journal.CommandEnd:
		if at.Command != nil {
			record := newRecord(TypeOutcome, a.tree, at.Command)
			record.setOutcome(e)
			return record
		}
	case *journal.MCPCall:
		if at.Command != nil {
			record := newRecord(TypeMCP, a.tree, at.Command)
			record.addMCPCall(e)
			return record
		}
	case *journal.AgentEnd:
		a.tree.Forget(at.Agent)
	}
	return nil
}

func (a *Appender) append(record *Record) error {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(record); err != nil {
		return err
	}
	fd := int(a.file.Fd())
	if err := lock(fd); err != nil {
		return err
	}
	defer func() { _ = unix.Flock(fd, unix.LOCK_UN) }()
	info, err := a.file.Stat()
	if err != nil {
		return err
	}
	last := []byte{'\n'}
	if info.Size() > 0 {
		if _, err := a.file.ReadAt(last, info.Size()-1); err != nil {
			return err
		}
	}
	line := out.Bytes()
	if last[0] != '\n' {
		// Another run's torn line must not swallow this one.
		line = append([]byte{'\n'}, line...)
	}
	_, err = a.file.Write(line)
	return err
}

func lock(fd int) error {
	for deadline := time.Now().Add(lockTimeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return fmt.Errorf("another process has held its lock for %s", lockTimeout)
}

// Close puts the records on disk.
func (a *Appender) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return errors.Join(a.file.Sync(), a.file.Close())
}
