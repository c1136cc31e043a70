// Package pending keeps track of work that exists only in a sandbox: commits in a git directory that commands write,
// and changes in a copy of the workspace. A run holds an Item for each before any command can write there, and drops it
// once the work is in the user's repository or the snapshot store. Whatever a dead run still holds is waiting, and
// stays until it has been recovered or the user discards it.
//
// Each run that needs one has a directory below the state directory:
//
//	pending/RUN.lock             locked by the run, and later by whoever recovers or removes the directory
//	pending/RUN/run.json         the format's version, and the Origin
//	pending/RUN/host/AGENT.KIND  the records of items on this machine
//	pending/RUN/engine/…         the records of items in volumes, which are the run's claim on its volumes
//	pending/RUN/git/NAME         the git directories, which are all that a container can write
package pending

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
)

const (
	version    = 1
	originFile = "run.json"
)

// Origin says where and how a run worked.
type Origin struct {
	Workspace string `json:"workspace"`
	// These describe the run's containers. A recovery uses the same git, with the same isolation.
	Image       string `json:"image"`
	ToolboxBase string `json:"toolbox_base,omitempty"`
	Runtime     string `json:"runtime,omitempty"`
	User        string `json:"user,omitempty"`
	// MaxBytes is how much the run would have taken from a copy or a git directory.
	MaxBytes int64 `json:"max_bytes"`
}

type storedOrigin struct {
	Version int `json:"v"`
	Origin
}

// Dir is one run's directory. It is safe for concurrent use.
type Dir struct {
	Run    string
	Origin Origin
	path   string
	// unreadable says why the records of a dead run cannot be used.
	unreadable error

	mu sync.Mutex
	// lock is nil until the directory exists.
	lock *flock.Flock
}

// Root returns the directory that holds all runs' directories, as an engine must be given it. It need not exist.
func Root(state string) string {
	if absolute, err := filepath.Abs(state); err == nil {
		state = absolute
	}
	if resolved, err := filepath.EvalSymlinks(state); err == nil {
		state = resolved
	}
	return filepath.Join(state, "pending")
}

// Claim returns the directory that holds a file for as long as the run's durable volumes are needed.
func Claim(state, run string) string { return filepath.Join(Root(state), run, onEngine) }

// New returns the Dir of a new run. It is made when it is first needed.
func New(state, run string, origin Origin) *Dir {
	return &Dir{Run: run, Origin: origin, path: filepath.Join(Root(state), run)}
}

func (d *Dir) make() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lock != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(d.path), 0o700); err != nil {
		return err
	}
	// The lock comes first, so that nobody takes the directory for a dead run's.
	lock := flock.New(d.path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	origin, err := json.Marshal(storedOrigin{version, d.Origin})
	if err = errors.Join(err, os.Mkdir(d.path, 0o700)); err == nil {
		err = os.WriteFile(filepath.Join(d.path, originFile), origin, 0o600)
	}
	if err != nil {
		return errors.Join(err, d.remove(), lock.Close())
	}
	d.lock = lock
	return nil
}

// GitDirs returns the directory in which the run's git directories are made.
func (d *Dir) GitDirs() (string, error) { return filepath.Join(d.path, "git"), d.make() }

// Open returns the Dir of a run that is over, which may hold nothing. It waits while another process has it open.
func Open(ctx context.Context, state, run string) (*Dir, error) {
	d := New(state, run, Origin{})
	if _, err := os.Lstat(d.path); errors.Is(err, fs.ErrNotExist) {
		return d, nil
	}
	d.lock = flock.New(d.path + ".lock")
	if _, err := d.lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, err
	}
	d.readOrigin()
	return d, nil
}

func (d *Dir) journal() string { return journal.Path(filepath.Dir(filepath.Dir(d.path)), d.Run) }

// Err says why the records of an opened Dir cannot be used, or is nil.
func (d *Dir) Err() error { return d.unreadable }

func (d *Dir) readOrigin() {
	var stored storedOrigin
	err := readJSON(filepath.Join(d.path, originFile), &stored)
	if err == nil && stored.Version != version {
		err = fmt.Errorf("%s has version %d, and this nestbox reads %d; upgrade nestbox",
			d.path, stored.Version, version)
	}
	d.Origin, d.unreadable = stored.Origin, err
	if err != nil {
		return
	}
	start := &journal.RunStart{Workspace: stored.Workspace}
	if moved, err := journal.Relocated(d.journal(), start); err == nil {
		d.Origin.Workspace = moved.Workspace
	}
}

// Close removes the directory unless work is waiting in it, which it returns. No container may be using it.
func (d *Dir) Close() (waiting *Waiting, err error) {
	if d.lock == nil {
		return nil, nil
	}
	if waiting = d.waiting(); waiting == nil {
		err = d.remove()
	}
	return waiting, errors.Join(err, d.lock.Close())
}

// remove takes the records first, so that none outlasts a part of what it describes.
func (d *Dir) remove() error {
	for _, name := range []string{onHost, onEngine, "git", "."} {
		if err := safefs.RemoveAll(filepath.Join(d.path, name)); err != nil {
			return err
		}
	}
	return ignoreMissing(os.Remove(d.path + ".lock"))
}

func readJSON[T storedOrigin | workspace.Held](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
