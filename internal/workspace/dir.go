package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Dir takes snapshots of a directory of the host, within a limit on their size. It is safe for concurrent use.
type Dir struct {
	store   *snapshot.Store
	path    string
	options DirOptions
	// leftOut is set once, and is read without waiting for a scan.
	leftOut  atomic.Pointer[[]string]
	activity activity

	mu sync.Mutex
	// scanner is nil before the first Read.
	scanner        *snapshot.Scanner
	fitted, warned bool
	// last is the tree of the last Read, which began at lastBegan.
	last      snapshot.Hash
	lastBegan time.Time
	// byUser holds the user's changes since the last Checkpoint, by their paths.
	byUser map[string]snapshot.Change
}

// DirOptions say what a Dir's snapshots cover.
type DirOptions struct {
	// Skip holds the paths, from the directory's root, that no snapshot covers.
	Skip []string
	// Limit is in bytes, and 0 is no limit. The first Read leaves out what does not fit.
	Limit int64
	Warn  func(string)
}

// NewDir returns the Dir at path. It reads nothing yet.
func NewDir(store *snapshot.Store, path string, options DirOptions) *Dir {
	return &Dir{store: store, path: path, options: options, byUser: map[string]snapshot.Change{}}
}

// Read stores the directory as it is now, and returns its tree.
func (d *Dir) Read(ctx context.Context) (snapshot.Hash, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.read(ctx)
}

// Checkpoint is a Read that also returns what has changed since the last Checkpoint while the run could not write.
func (d *Dir) Checkpoint(ctx context.Context) (tree snapshot.Hash, byUser []snapshot.Change, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if tree, err = d.read(ctx); err != nil {
		return tree, nil, err
	}
	byUser = snapshot.SortChanges(d.byUser)
	clear(d.byUser)
	return tree, byUser, nil
}

// Writing says that the run can write the directory until end is called. What changes at other times is the user's.
func (d *Dir) Writing() (end func()) { return d.activity.begin() }

func (d *Dir) read(ctx context.Context) (snapshot.Hash, error) {
	began := time.Now()
	if d.scanner == nil {
		d.scanner = d.store.NewScanner(d.path, snapshot.ScanOptions{Skip: slices.Clone(d.options.Skip)})
	}
	if !d.fitted && d.options.Limit > 0 {
		if err := d.fit(ctx); err != nil {
			return snapshot.Hash{}, err
		}
	}
	tree, unreadable, err := d.scanner.Take(ctx)
	if err != nil {
		return tree, err
	}
	if len(unreadable) > 0 && !d.warned {
		d.warned = true
		d.options.Warn("undo does not cover what cannot be read: " + truncate.List(unreadable))
	}
	return tree, d.noteUsersChanges(tree, began)
}

// noteUsersChanges sorts out the changes since the last Read.
func (d *Dir) noteUsersChanges(tree snapshot.Hash, began time.Time) error {
	changes, err := d.store.Diff(cmp.Or(d.last, tree), tree)
	if err != nil {
		return err
	}
	who := authorship{since: d.lastBegan, spans: d.activity.take(began)}
	if len(changes) > 0 && safefs.IsLocal(d.path) {
		who.changedAt = d.scanner.ChangedAt
	}
	for _, c := range changes {
		if who.byUser(c) {
			d.byUser[c.Path] = c
		}
	}
	d.last, d.lastBegan = tree, began
	return nil
}

func (d *Dir) fit(ctx context.Context) error {
	over, err := d.scanner.Fit(ctx, d.options.Limit)
	if err != nil {
		return err
	}
	d.fitted = true
	var paths, sizes []string
	for _, left := range over {
		paths = append(paths, left.Path)
		sizes = append(sizes, fmt.Sprintf("%s (%s)", left.Path, units.BytesSize(float64(left.Size))))
	}
	d.leftOut.Store(&paths)
	if len(over) > 0 {
		d.options.Warn(fmt.Sprintf(
			"the workspace is over --snapshot-size (%s), so undo and private copies do not cover: %s",
			units.BytesSize(float64(d.options.Limit)), truncate.List(sizes)))
	}
	return nil
}

// LeftOut returns what the limit keeps out of the snapshots. It is empty before the first Read.
func (d *Dir) LeftOut() []string {
	if paths := d.leftOut.Load(); paths != nil {
		return *paths
	}
	return nil
}

// Limit returns the bound on the snapshots' size, or 0.
func (d *Dir) Limit() int64 { return d.options.Limit }

// Skipped returns all that the snapshots do not cover.
func (d *Dir) Skipped() []string { return slices.Concat(d.options.Skip, d.LeftOut()) }

// Close saves the stat cache, which makes the next run's snapshots quick. Nothing is lost without it, so a full disk
// is no error.
func (d *Dir) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.scanner == nil {
		return nil
	}
	if err := d.scanner.Close(); !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return err
	}
	return nil
}
