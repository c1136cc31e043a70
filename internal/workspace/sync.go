package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// Sync keeps a copy on a remote engine in step with the user's directory. The copy's base is the last tree that has
// crossed, in either direction. Its methods are called one at a time.
type Sync struct {
	host *Workspace
	copy *Copy
	// held is the base together with the changes that stay in the copy.
	held snapshot.Hash
	// heavy is set once the copy's changes are too large to be read at every step.
	heavy  bool
	aside  []snapshot.Change
	warn   func(string)
	warned []string
}

// startSync copies the user's directory, and its git directory, to the engine.
func startSync(ctx context.Context, host *Workspace, warn func(string)) (*Sync, error) {
	s := &Sync{host: host, held: snapshot.Empty(), warn: warn}
	base, _, err := s.usersChanges(ctx)
	if err != nil {
		return nil, err
	}
	synced := &Workspace{Layout: host.Layout, Host: host.Host, Site: host.Site}
	if host.git != nil {
		if synced.git, err = host.git.sendTo(ctx, host.Site, "root"); err != nil {
			return nil, err
		}
		synced.Layout = synced.git.mountIn(synced.Layout)
	}
	files, err := synced.newVolume(ctx, host.Host, base, synced.timesOf(base), synced.OnWorkspace())
	if err != nil {
		return nil, err
	}
	if leftOut := host.Host.Dir.LeftOut(); len(leftOut) > 0 {
		warn("commands do not get these, and what they write there does not come back: " + truncate.List(leftOut))
	}
	synced.Layout, synced.files = synced.Synced(files.Mount), volumeFiles{files}
	s.copy, s.held = &Copy{Workspace: synced, volume: files, base: base}, base
	return s, nil
}

// usersChanges returns what the copy should hold now, and the changes that make it so.
func (s *Sync) usersChanges(ctx context.Context) (snapshot.Hash, []snapshot.Change, error) {
	store := s.host.Host.Store
	tree, err := s.host.Freeze(ctx)
	if err != nil {
		return tree, nil, err
	}
	changes, err := store.Diff(s.held, tree)
	if err != nil {
		return tree, nil, err
	}
	// A file that the base has and the copy lacks would count as deleted by a command.
	var tooLarge []string
	for i, c := range changes {
		if c.After.Kind == snapshot.File && !store.Has(c.After.Hash) {
			tooLarge, changes[i].After = append(tooLarge, c.Path), snapshot.Entry{}
		}
	}
	if len(tooLarge) > 0 {
		s.warnOnce("these are over --snapshot-size, so commands do not get them: " + truncate.List(tooLarge))
		times := s.host.timesOf(tree)
		tree, err = store.Edit(s.held, changes)
		store.SetTimes(tree, times)
	}
	return tree, changes, err
}

// push sends the copy what the user has done since the last turn.
func (s *Sync) push(ctx context.Context) error {
	tree, changes, err := s.usersChanges(ctx)
	if err == nil {
		// Half of the changes would later pass for the work of a command.
		err = s.copy.volume.Mirror(context.WithoutCancel(ctx), changes, s.host.timesOf(tree))
	}
	if err != nil {
		return fmt.Errorf("cannot bring your changes to the engine's copy of the workspace: %w", err)
	}
	s.copy.base, s.held = tree, tree
	return s.copy.git.push(ctx)
}

// Pull merges the copy's changes into the user's directory, at the end of a turn. With an error it has merged nothing,
// and the changes from base to tree are what it could read. Commits are then only kept aside, like the files.
func (s *Sync) Pull(ctx context.Context) (base, tree snapshot.Hash, err error) {
	if s.copy.Kind() == mounts.ReadOnly {
		return s.copy.base, s.copy.base, nil
	}
	tree, err = s.pull(ctx)
	if err != nil && tree == s.copy.base {
		if salvaged, failed := s.withoutProtected(s.copy.Salvage(ctx, err, s.warnOnce)); failed == nil {
			tree = salvaged
		}
	}
	if err != nil && s.copy.git != nil {
		s.copy.git.keepOnly = true
	}
	return s.copy.base, tree, err
}

// Fetch is Pull in the middle of a turn, where an error leaves all as it is. From a worker it also fetches the git
// directory.
func (s *Sync) Fetch(ctx context.Context) error {
	if s.copy.Kind() == mounts.ReadOnly {
		return nil
	}
	if _, err := s.pull(ctx); err != nil || !s.copy.OnWorker() {
		return err
	}
	return s.copy.FetchGit(ctx)
}

// PullStep is Fetch for one step's checkpoint, and reports whether it has succeeded. If not, Pull tries again.
func (s *Sync) PullStep(ctx context.Context) bool {
	if s.heavy {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, WindUpTimeout)
	defer cancel()
	err := s.Fetch(ctx)
	if errors.Is(err, container.ErrWorker) {
		return false
	}
	// What stays on a worker can be lost with it, which is worse than a slow step. Files that have been read and
	// cannot be merged still outlast it.
	if s.copy.OnWorker() && !volume.IsTooLarge(err) && ctx.Err() == nil {
		if err != nil {
			_ = s.copy.FetchGit(ctx)
		}
		return err == nil
	}
	if err != nil || s.copy.volume.Heavy() {
		s.heavy = true
		s.warn("the copy's changes are too large or too busy to fetch at each step; from now on they come back " +
			"when a turn ends, and `nestbox undo --to` counts them to its last step")
	}
	return err == nil
}

func (s *Sync) pull(ctx context.Context) (snapshot.Hash, error) {
	held, err := s.copy.Collect(ctx, s.warnOnce)
	if err != nil {
		return s.copy.base, err
	}
	tree, err := s.withoutProtected(held)
	if err != nil {
		return s.copy.base, err
	}
	aside, err := s.host.Merge(ctx, s.copy.base, tree)
	if err != nil {
		return tree, err
	}
	s.copy.base, s.held, s.aside = tree, held, append(s.aside, aside...)
	return tree, nil
}

// TakeAside returns the versions of ignored files that pulls have set aside since the last call. The next push replaces
// them in the copy.
func (s *Sync) TakeAside() []snapshot.Change {
	aside := s.aside
	s.aside = nil
	return aside
}

// withoutProtected takes back the changes that a mount would have refused, so that they do not hold up the others.
func (s *Sync) withoutProtected(tree snapshot.Hash) (snapshot.Hash, error) {
	host := s.host.Host
	changes, err := host.Store.Diff(s.copy.base, tree)
	if err != nil {
		return tree, err
	}
	changes, refused := splitRefused(changes, host.Protected())
	if len(refused) == 0 {
		return tree, nil
	}
	s.warnOnce("these are masked or protected, or hold what is, so their changes do not come back: " +
		truncate.List(diff.Files(refused)))
	return s.copy.withChanges(changes)
}

func (s *Sync) warnOnce(text string) {
	if !slices.Contains(s.warned, text) {
		s.warned = append(s.warned, text)
		s.warn(text)
	}
}
