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
	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// A snapshot walks the whole directory if the last walk is walkRest times as long ago as it took. That bounds both how
// long a change stays unseen that no watcher reports, and the share of a core that the search for those costs.
const walkRest = 100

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
	// walkBegan is when the last Read began that looked at every file, and walkDue when the next should.
	walkBegan, walkDue time.Time
	// unreadable is what the last Read could not read, unless that was the first.
	unreadable []string
	// changes holds each author's changes since the last Checkpoint, by their paths.
	changes   map[author]map[string]snapshot.Change
	inventory snapshot.Hash
	// usersBytes adds up the sizes of the user's versions of files that Reads have found.
	usersBytes int64
}

// DirOptions say what a Dir's snapshots cover.
type DirOptions struct {
	// Skip holds the paths, from the directory's root, that no snapshot covers.
	Skip []string
	// Limit is in bytes, and 0 is no limit. The first Read leaves out what does not fit.
	Limit int64
	Warn  func(string)
	// Watcher, if set, spares most snapshots a walk of the directory.
	Watcher *dirwatch.Watcher
}

// NewDir returns the Dir at path. It reads nothing yet.
func NewDir(store *snapshot.Store, path string, options DirOptions) *Dir {
	return &Dir{
		store: store, path: path, options: options, activity: activity{watcher: options.Watcher},
		changes: map[author]map[string]snapshot.Change{theRun: {}, theUser: {}, userLast: {}},
	}
}

// Read stores the directory as it is now, and returns its tree.
func (d *Dir) Read(ctx context.Context) (snapshot.Hash, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// A command that is still running may have written through a mapping.
	return d.read(ctx, !d.activity.idle())
}

// Checkpoint is a snapshot, with what the user has changed since the last one.
type Checkpoint struct {
	Tree snapshot.Hash
	// ByUser are changes in which the run had no part. LastByUser are those that the user made to a file after the run
	// could have, and so may hide one of the run's.
	ByUser, LastByUser []snapshot.Change
	// Inventory lists the files that the limit has left out, as they were at the first Read. It is zero without any.
	Inventory snapshot.Hash
}

// Checkpoint is a Read that also says what has changed since the last Checkpoint while the run could not write. With
// walk it looks at every file, whatever the watcher says.
func (d *Dir) Checkpoint(ctx context.Context, walk bool) (Checkpoint, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	tree, err := d.read(ctx, walk)
	if err != nil {
		return Checkpoint{}, err
	}
	checkpoint := Checkpoint{
		Tree: tree, Inventory: d.inventory,
		ByUser: snapshot.SortChanges(d.changes[theUser]), LastByUser: snapshot.SortChanges(d.changes[userLast]),
	}
	for _, changes := range d.changes {
		clear(changes)
	}
	return checkpoint, nil
}

// Writing says that the run can write the directory until end is called. What changes at other times is the user's.
func (d *Dir) Writing() (end func()) { return d.activity.begin(nil) }

// writingOnly is Writing for a write of these changes and no others.
func (d *Dir) writingOnly(changes []snapshot.Change) (end func()) {
	paths := map[string]bool{}
	for _, c := range changes {
		paths[c.Path] = true
	}
	return d.activity.begin(paths)
}

func (d *Dir) read(ctx context.Context, walk bool) (snapshot.Hash, error) {
	began := time.Now()
	if d.scanner == nil {
		d.scanner = d.store.NewScanner(d.path, snapshot.ScanOptions{
			Skip: slices.Clone(d.options.Skip), Watcher: d.options.Watcher,
		})
	}
	if !d.fitted && d.options.Limit > 0 {
		if err := d.fit(ctx); err != nil {
			return snapshot.Hash{}, err
		}
	}
	tree, unreadable, walked, err := d.scan(ctx, walk || began.After(d.walkDue))
	if err != nil {
		return tree, err
	}
	if !d.lastBegan.IsZero() {
		d.unreadable = unreadable
	}
	if len(unreadable) > 0 && !d.warned {
		d.warned = true
		d.options.Warn("undo does not cover what cannot be read: " + truncate.List(unreadable))
	}
	if err := d.noteUsersChanges(tree, began); err != nil {
		return tree, err
	}
	if walked {
		d.walkBegan, d.walkDue = began, time.Now().Add(walkRest*time.Since(began))
		d.activity.forget(began)
	}
	return tree, nil
}

func (d *Dir) scan(ctx context.Context, walk bool) (tree snapshot.Hash, unreadable []string, walked bool, err error) {
	if !walk {
		return d.scanner.Update(ctx)
	}
	tree, unreadable, err = d.scanner.Take(ctx)
	return tree, unreadable, true, err
}

// noteUsersChanges sorts out the changes since the last Read.
func (d *Dir) noteUsersChanges(tree snapshot.Hash, began time.Time) error {
	changes, err := d.store.Diff(cmp.Or(d.last, tree), tree)
	if err != nil {
		return err
	}
	who := authorship{since: d.lastBegan, spans: d.activity.since(d.lastBegan)}
	if len(changes) > 0 && safefs.IsLocal(d.path) {
		who.stamps = d.scanner.Stamps
	}
	for _, c := range changes {
		author := who.of(c)
		if who.missedEarlier(c) {
			author = authorship{d.walkBegan, d.activity.since(d.walkBegan), who.stamps}.of(c)
		}
		_, runsToo := d.changes[theRun][c.Path]
		_, mayBeRunsToo := d.changes[userLast][c.Path]
		if author == theUser && (runsToo || mayBeRunsToo) {
			author = userLast
		}
		d.changes[author][c.Path] = c
		if author != theRun {
			d.usersBytes += c.After.Size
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
	if len(over) == 0 {
		return nil
	}
	var paths, sizes []string
	for _, left := range over {
		paths = append(paths, left.Path)
		sizes = append(sizes, fmt.Sprintf("%s (%s)", left.Path, units.BytesSize(float64(left.Size))))
	}
	d.leftOut.Store(&paths)
	d.options.Warn(fmt.Sprintf(
		"the workspace is over --snapshot-size (%s), so undo and private copies do not cover: %s",
		units.BytesSize(float64(d.options.Limit)), truncate.List(sizes)))
	d.inventory, err = d.store.PutInventory(over)
	return err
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
