package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/mask"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// space is a view together with the way to read and change its files. Agents may share one.
type space struct {
	*mounts.Layout
	run *Run
	// copy is nil for the real workspace. base is the tree that it started as.
	copy *volume.Copy
	base snapshot.Hash
	// git is nil where the real .git is shown read-only.
	git *gitsync.Dir
	// gitCopy is set where containers get a copy of the git directory.
	gitCopy *volume.SyncedDir
	// aside is set where the changes do not reach the real workspace, so that commits must move nothing either.
	aside  bool
	mirror *mirror
	// merging is held while a change set is worked out and applied.
	merging sync.Mutex
}

func (s *space) readOnly(name string) *space {
	return &space{Layout: s.ReadOnly(name), run: s.run, copy: s.copy, git: s.git}
}

// read returns the tree that the space holds now.
func (s *space) read(ctx context.Context) (snapshot.Hash, error) {
	if s.copy != nil {
		return s.copy.Read(ctx, false)
	}
	return s.run.history.recorder.Read(ctx)
}

// freeze returns the tree that a private copy of the space starts from. It has no secrets.
func (s *space) freeze(ctx context.Context) (snapshot.Hash, error) {
	s.merging.Lock()
	defer s.merging.Unlock()
	// A file that is masked before or after the snapshot may be in it.
	masked := s.run.maskedPaths()
	tree, err := s.read(ctx)
	if err != nil {
		return tree, err
	} else if s.copy != nil {
		return tree, s.fetchGit(ctx)
	}
	// The tree may leave this machine before any command meets this failure.
	masks, err := s.run.masks.Masks()
	if err != nil {
		return tree, err
	}
	store := s.run.history.recorder.Store
	var emptied []snapshot.Change
	for _, path := range union(masked, s.run.maskedPaths()) {
		entry, err := store.Lookup(tree, path)
		if err != nil {
			return tree, err
		}
		// A masked directory is left out.
		change := snapshot.Change{Path: path}
		if entry.Kind == snapshot.File {
			change.After = snapshot.Entry{Kind: snapshot.File, Mode: entry.Mode, Hash: snapshot.Empty()}
		}
		emptied = append(emptied, change)
	}
	if tree, err = store.Edit(tree, emptied); err != nil {
		return tree, err
	}
	return s.run.withStandIns(tree, masks)
}

// withStandIns gives each file of a tree whose mask shows other content, such as a bare repository's configuration
// without its passwords, that content.
func (r *Run) withStandIns(tree snapshot.Hash, masks []mask.Mask) (snapshot.Hash, error) {
	store := r.history.recorder.Store
	var changes []snapshot.Change
	for _, m := range masks {
		path, inside := strings.CutPrefix(m.Path, r.workspace.Root+"/")
		if !inside || m.Content == "" {
			continue
		}
		entry, err := store.Lookup(tree, path)
		if err == nil && entry.Kind == snapshot.File {
			entry.Size = int64(len(m.Content))
			entry.Hash, err = store.PutBytes([]byte(m.Content))
			changes = append(changes, snapshot.Change{Path: path, After: entry})
		}
		if err != nil {
			return tree, err
		}
	}
	return store.Edit(tree, changes)
}

// fork returns a private space that holds a tree, and whose changes count from base.
func (s *space) fork(ctx context.Context, name string, base, tree snapshot.Hash) (*space, error) {
	r := s.run
	var shown []string
	if r.history.allPrivate {
		for _, path := range r.history.recorder.LeftOut() {
			shown = append(shown, filepath.Join(r.workspace.Root, path))
		}
	}
	points := s.Private(name, container.Mount{Kind: container.Scratch}, shown).OnWorkspace()
	if s.git != nil && r.blind() {
		points = append(points, container.Mount{Kind: container.Scratch, Target: s.git.Remote().Dir.Target})
	}
	tree, err := r.withMountPoints(tree, points)
	if err != nil {
		return nil, err
	}
	made, err := r.history.copies.New(ctx, tree)
	if err != nil {
		return nil, err
	}
	private := &space{Layout: s.Private(name, made.Mount, shown), run: r, copy: made, base: base, aside: true}
	if s.git != nil {
		if private.git, err = s.git.Fork(filepath.Join(r.git.dir, name)); err != nil {
			return nil, fmt.Errorf("cannot make a private git directory: %w", err)
		}
		if r.blind() {
			return private, private.sendGit(ctx, name)
		}
		private.Layout = r.withGit(private.Layout, private.git)
	}
	return private, nil
}

// withMountPoints adds to a tree the places of mounts. No snapshot has them, and the engine cannot make them in a
// copy that is mounted read-only.
func (r *Run) withMountPoints(tree snapshot.Hash, mounts []container.Mount) (snapshot.Hash, error) {
	store, folder := r.history.recorder.Store, snapshot.Entry{Kind: snapshot.Dir, Mode: 0o755}
	wanted := map[string]snapshot.Entry{}
	for _, m := range mounts {
		path, entry := strings.TrimPrefix(m.Target, r.workspace.Root+"/"), folder
		if info, err := os.Stat(m.Source); m.Kind == container.Bind && err == nil && !info.IsDir() {
			entry = snapshot.Entry{Kind: snapshot.File, Mode: 0o644, Hash: snapshot.Empty()}
		}
		for ; path != "."; path, entry = filepath.Dir(path), folder {
			wanted[path] = entry
		}
	}
	var missing []snapshot.Change
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		if present, err := store.Lookup(tree, path); err != nil {
			return tree, err
		} else if present == (snapshot.Entry{}) {
			missing = append(missing, snapshot.Change{Path: path, After: wanted[path]})
		}
	}
	return store.Edit(tree, missing)
}

// unmergeable returns the paths that no snapshot covers, or that commands cannot write.
func (r *Run) unmergeable() []string {
	return slices.Concat(r.fromRoot(r.root.space.Unwritable()), r.history.recorder.LeftOut())
}

// protected returns the paths that no change set may write.
func (r *Run) protected() []string { return union(r.unmergeable(), r.maskedPaths()) }

func (r *Run) fromRoot(paths []string) []string {
	var inside []string
	for _, path := range paths {
		if rel, ok := strings.CutPrefix(path, r.workspace.Root+"/"); ok {
			inside = append(inside, rel)
		}
	}
	return inside
}

// collect returns the tree that a private space holds, without what can never be merged, and a warning if that
// was anything of the agent's making.
func (s *space) collect(ctx context.Context, last bool) (tree snapshot.Hash, warning string, err error) {
	store := s.run.history.recorder.Store
	if tree, err = s.copy.Read(ctx, last); err != nil {
		return tree, "", err
	}
	changes, err := store.Diff(s.base, tree)
	if err != nil {
		return tree, "", err
	}
	// The engine makes mount points at these paths, and a package manager may have filled one anew.
	unmergeable := s.run.unmergeable()
	changes = slices.DeleteFunc(changes, func(c snapshot.Change) bool {
		return slices.ContainsFunc(unmergeable, func(path string) bool { return c.Path == path || strings.HasPrefix(c.Path, path+"/") })
	})
	if inGit := snapshot.Refused(changes, snapshot.ApplyOptions{}); len(inGit) > 0 {
		warning = "a git directory that was made in a copy of the workspace is left out of its changes: " + inGit[0]
		slices.Sort(inGit)
		changes = slices.DeleteFunc(changes, func(c snapshot.Change) bool {
			_, found := slices.BinarySearch(inGit, c.Path)
			return found
		})
	}
	tree, err = store.Edit(s.base, changes)
	return tree, warning, err
}

// merge brings the changes from base to tree into the space: all of them, or with conflicts none.
func (s *space) merge(ctx context.Context, base, tree snapshot.Hash) (conflicts []string, err error) {
	r := s.run
	if base == tree {
		return nil, nil
	}
	if s.Kind() == mounts.ReadOnly {
		return nil, errors.New("the caller's workspace is read-only")
	}
	s.merging.Lock()
	defer s.merging.Unlock()
	ours, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	store, protected := r.history.recorder.Store, r.protected()
	changes, conflicts, err := undo.Merge(store, base, ours, tree, protected)
	if err != nil || len(conflicts) > 0 {
		return conflicts, err
	}
	if s.copy != nil {
		// Once begun, it is finished.
		return nil, s.copy.Write(context.WithoutCancel(ctx), changes)
	}
	// What a merge makes is a command's own, and is not masked.
	r.masks.Writers(+1)
	defer r.masks.Writers(-1)
	return undo.Write(store, r.workspace, changes, protected)
}

// release gives back the volumes of a space that nobody will use again.
func (s *space) release() { s.run.sandbox.Release(s.Volumes()) }
