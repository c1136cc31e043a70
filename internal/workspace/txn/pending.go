package txn

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// pendingVersion is the version of the format of a pending file.
const pendingVersion = 1

// pending is the intent of a transaction that has not finished. It needs nothing from the store, which may be pruned.
type pending struct {
	Version int `json:"v"`
	// Writes are the changes of this try, and Whole those of all tries at the job.
	Writes []change       `json:"writes"`
	Whole  []change       `json:"whole"`
	Moves  []gitsync.Move `json:"moves,omitempty"`
}

// change is a snapshot.Change for JSON, in which a path that is not UTF-8 must be bytes.
type change struct {
	Path   []byte `json:"path"`
	Before entry  `json:"before,omitzero"`
	After  entry  `json:"after,omitzero"`
}

type entry struct {
	Kind snapshot.Kind `json:"kind"`
	Mode fs.FileMode   `json:"mode"`
	Size int64         `json:"size"`
	Hash string        `json:"hash"`
}

func newPending(writes, whole []snapshot.Change, moves []gitsync.Move) *pending {
	return &pending{Version: pendingVersion, Writes: encode(writes), Whole: encode(whole), Moves: moves}
}

func encode(changes []snapshot.Change) []change {
	convert := func(e snapshot.Entry) entry {
		if e.Kind == snapshot.Absent {
			return entry{}
		}
		return entry{e.Kind, e.Mode, e.Size, e.Hash.String()}
	}
	encoded := make([]change, len(changes))
	for i, c := range changes {
		encoded[i] = change{[]byte(c.Path), convert(c.Before), convert(c.After)}
	}
	return encoded
}

func decode(encoded []change) []snapshot.Change {
	convert := func(e entry) snapshot.Entry {
		// A damaged hash matches no file, so nothing is taken for ours.
		hash, _ := snapshot.ParseHash(e.Hash)
		return snapshot.Entry{Kind: e.Kind, Mode: e.Mode, Size: e.Size, Hash: hash}
	}
	changes := make([]snapshot.Change, len(encoded))
	for i, c := range encoded {
		changes[i] = snapshot.Change{Path: string(c.Path), Before: convert(c.Before), After: convert(c.After)}
	}
	return changes
}

func (t Target) pendingDir() string { return filepath.Join(t.StateDir, "pending") }

func (t Target) pendingPath(job string) string {
	return filepath.Join(t.pendingDir(), fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(job))))
}

func (t Target) savePending(job string, p *pending) error {
	data, err := json.Marshal(p)
	if err == nil {
		err = os.MkdirAll(t.pendingDir(), 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(t.pendingPath(job), data, 0o600, renameio.WithTempDir(t.pendingDir()))
	}
	if err != nil {
		return fmt.Errorf("cannot record what is about to be written, so nothing was: %w", err)
	}
	return nil
}

func (t Target) removePending(job string) error { return os.Remove(t.pendingPath(job)) }

// MovePending moves the records of unfinished transactions from one Target.StateDir to another, for a workspace that
// has moved.
func MovePending(from, to string) error {
	oldDir, newDir := Target{StateDir: from}.pendingDir(), Target{StateDir: to}.pendingDir()
	files, err := os.ReadDir(oldDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err = errors.Join(err, os.MkdirAll(newDir, 0o700))
	for _, file := range files {
		err = errors.Join(err, os.Rename(filepath.Join(oldDir, file.Name()), filepath.Join(newDir, file.Name())))
	}
	return err
}

// sweepUnfinished clears the temporary files of every transaction that did not finish, and returns the record of the
// one that was a try at this job, or nil. The caller holds the lock.
func (t Target) sweepUnfinished(job Job) (own *pending, err error) {
	files, err := os.ReadDir(t.pendingDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		path := filepath.Join(t.pendingDir(), file.Name())
		if strings.HasPrefix(file.Name(), ".") {
			// Its writer was killed before the rename, and so before any write.
			_ = os.Remove(path)
			continue
		}
		p, err := readPending(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the record of an unfinished write, %s: %w; "+
				"use the nestbox that made it, or check the workspace and remove that file", path, err)
		}
		if err := t.Store.Sweep(t.Location.Root, decode(p.Writes), job.Options); err != nil {
			return nil, err
		}
		if path == t.pendingPath(job.Name) {
			own = p
		}
	}
	return own, nil
}

func readPending(path string) (*pending, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var p pending
	if err := json.Unmarshal(data, &p); err != nil {
		return nil, err
	}
	if p.Version != pendingVersion {
		return nil, fmt.Errorf("it has version %d of the format", p.Version)
	}
	return &p, nil
}

// rewind returns a tree of the workspace without what the job has written so far. What the user has changed stays.
func rewind(store *snapshot.Store, now snapshot.Hash, whole []snapshot.Change) (snapshot.Hash, error) {
	return store.Overlay(now, snapshot.Reverse(whole), isWritten)
}

// isWritten reports whether the job has written the path that back would restore, wholly or in part.
func isWritten(back snapshot.Change, now snapshot.Entry) bool {
	written := back.Before
	switch {
	case now.Kind == snapshot.Absent:
		// Replacing a file with a directory, or the reverse, leaves the path empty in between.
		return written.Kind == snapshot.Absent || (written.Kind == snapshot.Dir) != (back.After.Kind == snapshot.Dir)
	case now.Kind != written.Kind:
		return false
	}
	// A directory gets its mode last, and an untrusted write drops a file's special bits.
	return now.Kind == snapshot.Dir || now.Hash == written.Hash && now.Mode.Perm() == written.Mode.Perm()
}
