package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/txn"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// Host is the user's own directory, with what in it is secret or protected. It implements Files.
type Host struct {
	Location *locate.Workspace
	Masks    *Masks
	// Store holds the trees of the directory and of all its copies.
	Store *snapshot.Store
	Dir   *Dir
	// Rules returns the ignore rules as they were at its first call, which comes before the run's first command.
	Rules func() *ignore.Rules
	// unwritable holds the paths, from the root, that mounts keep commands from writing.
	unwritable []string
	writes     txn.Target
	furniture  *furniture
	kept       *volume.Kept
	salvaged   *salvageRoom
}

// HostOptions configure a Host.
type HostOptions struct {
	StateDir string
	// SnapshotSize bounds what a snapshot covers, in bytes. 0 is no limit.
	SnapshotSize int64
	// Rules, unless zero, is the tree of an earlier run's ignore rules, to go on with.
	Rules snapshot.Hash
	Warn  func(string)
}

// OpenHost opens the snapshot store of the directory that the layout mounts.
func OpenHost(location *locate.Workspace, layout *mounts.Layout, masks *Masks, options HostOptions) (*Host, error) {
	stateDir := appdir.OfWorkspace(options.StateDir, location.Root)
	store, err := snapshot.Open(stateDir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the store of snapshots: %w", err)
	}
	dir := NewDir(store, location.Root, DirOptions{
		Skip: Relative(location.Root, layout.Excluded()), Limit: options.SnapshotSize, Warn: options.Warn,
		Watcher: masks.tracker.Watcher(),
	})
	return &Host{
		Location: location, Masks: masks, Store: store, Dir: dir, furniture: &furniture{}, salvaged: &salvageRoom{},
		Rules: sync.OnceValue(func() *ignore.Rules {
			if rules, err := LoadRules(store, options.Rules); err == nil {
				return rules
			}
			return ignore.Read(location, ignore.UserSettings(location))
		}),
		unwritable: Relative(location.Root, layout.Unwritable()),
		writes:     txn.Target{Location: location, Store: store, StateDir: stateDir},
		kept:       volume.NewKept(location.Root, stateDir),
	}, nil
}

// Close puts the store on disk. No copy may be in use any more.
func (h *Host) Close() error {
	defer h.kept.Close()
	h.furniture.close()
	return errors.Join(h.Dir.Close(), h.Store.Close())
}

// Read implements Files.
func (h *Host) Read(ctx context.Context) (snapshot.Hash, error) { return h.Dir.Read(ctx) }

// Merge implements Files.
func (h *Host) Merge(ctx context.Context, m *Merge) error {
	const tries = 4
	for try := 1; ; try++ {
		if err := h.write(ctx, m.Job()); try == tries || !m.spare(err) {
			return err
		}
	}
}

func (h *Host) write(ctx context.Context, job txn.Job) error {
	// What a merge writes is the work of a command, so it is not masked, and undo takes it back.
	writer := h.Masks.NewWriter()
	var endWriting func()
	job.Read = func(ctx context.Context, _ []snapshot.Change) (snapshot.Hash, error) { return h.Read(ctx) }
	job.Record = func(intent txn.Intent) error {
		writer.Begin()
		endWriting = h.Dir.writingOnly(intent.Changes)
		return nil
	}
	job.Finish = func(txn.Result, error) error {
		endWriting()
		writer.End()
		return nil
	}
	_, err := h.writes.Run(ctx, job)
	return err
}

// transactRefs returns the transaction of a job that only moves refs. record is called with the moves before any is
// made.
func (h *Host) transactRefs(
	ctx context.Context, job string, record func([]gitsync.Move) error,
) func(gitsync.Prepare) error {
	return func(prepare gitsync.Prepare) error {
		_, err := h.writes.Run(ctx, txn.Job{Name: job, Refs: prepare, Record: func(intent txn.Intent) error {
			// Those of earlier tries are on record with the same run.
			if len(intent.NewMoves) == 0 {
				return nil
			}
			return record(intent.NewMoves)
		}})
		return err
	}
}

// Protected returns the paths, from the root, that no change set may write.
func (h *Host) Protected() []string { return sorted.Union(h.unmergeable(), h.Masks.Paths()) }

// unmergeable returns the paths that commands cannot write, or that no snapshot covers.
func (h *Host) unmergeable() []string { return slices.Concat(h.unwritable, h.Dir.LeftOut()) }

// readWithoutSecrets returns the directory's tree as the masks show it to commands.
func (h *Host) readWithoutSecrets(ctx context.Context) (snapshot.Hash, error) {
	// A file that is masked before or after the snapshot may be in it.
	maskedBefore := h.Masks.Paths()
	tree, err := h.Read(ctx)
	if err != nil {
		return tree, err
	}
	// The tree may leave this machine before any command meets this failure.
	masks, err := h.Masks.tracker.Masks()
	if err != nil {
		return tree, err
	}
	shown := map[string]string{}
	for _, path := range maskedBefore {
		shown[path] = ""
	}
	for _, m := range masks {
		if path, inside := strings.CutPrefix(m.Path, h.Location.Root+"/"); inside {
			shown[path] = m.Content
		}
	}
	times := h.Store.TimesOf(tree)
	if tree, err = h.replaceContent(tree, shown); err != nil {
		return tree, err
	}
	h.Store.SetTimes(tree, times)
	return tree, nil
}

// replaceContent gives each of the paths that is a file the content, and takes away each that is anything else.
func (h *Host) replaceContent(tree snapshot.Hash, content map[string]string) (snapshot.Hash, error) {
	var changes []snapshot.Change
	for _, path := range slices.Sorted(maps.Keys(content)) {
		entry, err := h.Store.Lookup(tree, path)
		if err != nil {
			return tree, err
		}
		if entry.Kind == snapshot.Absent {
			continue
		}
		change := snapshot.Change{Path: path}
		if entry.Kind == snapshot.File {
			entry.Size = int64(len(content[path]))
			if entry.Hash, err = h.Store.PutBytes([]byte(content[path])); err != nil {
				return tree, err
			}
			change.After = entry
		}
		changes = append(changes, change)
	}
	return h.Store.Edit(tree, changes)
}

// Relative returns those of the absolute paths that lie below root, as paths from it.
func Relative(root string, paths []string) []string {
	var inside []string
	for _, path := range paths {
		if rel, ok := strings.CutPrefix(path, root+"/"); ok {
			inside = append(inside, rel)
		}
	}
	return inside
}
