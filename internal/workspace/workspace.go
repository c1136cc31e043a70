// Package workspace holds the files that an agent sees. A Workspace is either the user's own directory or a copy of it
// in an engine's volume. It can be forked into a private copy, whose changes are later merged back. Root decides which
// of them the root agent gets, and Sync keeps a remote engine's copy in step with the user's directory.
//
// The package writes no journal. It hands warnings and moves of git refs to its caller.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Files is where a workspace's files are stored: a directory of the host, or a volume.
type Files interface {
	// Read stores the files as they are now, and returns their tree.
	Read(ctx context.Context) (snapshot.Hash, error)
	// Merge reads the files, and makes all of a merge's changes to them, or with a *ConflictError none. Once it has
	// begun to write, it finishes even if ctx ends.
	Merge(ctx context.Context, m *Merge) error
}

// Workspace is a mount layout together with the means to read and change the files behind it. Agents may share one.
type Workspace struct {
	*mounts.Layout
	// Host is the user's directory, which this workspace is or was copied from.
	Host *Host
	// Site is the engine on which its commands run.
	*Site

	files Files
	// git is nil where commands see the real .git, read-only, or none.
	git *gitDir
	// showLeftOut mounts what is too large to copy into this workspace's forks, read-only.
	showLeftOut bool
	// merging is held while a change set is worked out and applied.
	merging sync.Mutex
	// frozen has the modification times of the trees that Freeze has returned. The store has only one set for a tree,
	// and another copy may hold the same content with other times. merging guards it.
	frozen map[snapshot.Hash]snapshot.Times
}

// ReadOnly returns the same files under a layout that can change nothing, with a /tmp and a $HOME of its own. The name
// must be new to the run. The caller releases it.
func (w *Workspace) ReadOnly(name string) *Workspace {
	return &Workspace{Layout: w.Layout.ReadOnly(name), Host: w.Host, files: w.files, Site: w.Site, git: w.git}
}

// HasGit reports whether commands have a git directory of the run's own, in which they can commit.
func (w *Workspace) HasGit() bool { return w.git != nil }

// Release gives back the volumes of a fork or a read-only workspace that nobody will use again, but for those that
// may hold its work: see Copy.Discard.
func (w *Workspace) Release() {
	w.volumes.Runner.Release(slices.DeleteFunc(w.Volumes(), func(m container.Mount) bool { return m.Durable }))
}

// Freeze returns the tree that a fork of the workspace starts from. It holds no masked file's content.
func (w *Workspace) Freeze(ctx context.Context) (snapshot.Hash, error) {
	w.merging.Lock()
	defer w.merging.Unlock()
	if w.frozen == nil {
		w.frozen = map[snapshot.Hash]snapshot.Times{}
	}
	files, isCopy := w.files.(volumeFiles)
	if !isCopy {
		tree, err := w.Host.readWithoutSecrets(ctx)
		w.frozen[tree] = w.Host.Store.TimesOf(tree)
		return tree, err
	}
	// A copy never had them.
	tree, err := files.Read(ctx)
	if err != nil {
		return tree, err
	}
	w.frozen[tree] = files.volume.Times()
	return tree, w.git.pull(ctx)
}

// timesOf returns the modification times that a fork of the workspace gets with a tree.
func (w *Workspace) timesOf(tree snapshot.Hash) snapshot.Times {
	w.merging.Lock()
	defer w.merging.Unlock()
	if times, ok := w.frozen[tree]; ok {
		return times
	}
	return w.Host.Store.TimesOf(tree)
}

// ForkOptions describe a private copy.
type ForkOptions struct {
	// Name must be new to the run.
	Name string
	// Tree is what the copy holds at first, and Base is what its changes are counted from.
	Base, Tree snapshot.Hash
	// ShowLeftOut mounts what is too large to copy, read-only. That is safe only if no command can write the user's
	// directory during the copy's life, since a command could swap such a path for a link.
	ShowLeftOut bool
	// On is where the copy is made, if not where the workspace is. That takes nothing from the workspace's own site.
	On *Site

	// shown are paths, from the root, to mount in the same way. forTrial resets the settings of git.
	shown    []string
	forTrial bool
}

// Fork returns a private copy, with a git directory of its own if w has one. The caller releases it.
func (w *Workspace) Fork(ctx context.Context, options ForkOptions) (*Copy, error) {
	showLeftOut := options.ShowLeftOut || w.showLeftOut
	if showLeftOut {
		options.shown = w.Host.Dir.LeftOut()
	}
	var shown []string
	for _, path := range options.shown {
		shown = append(shown, filepath.Join(w.Host.Location.Root, path))
	}
	inside := w.Private(options.Name, container.Mount{Kind: container.Scratch}, shown).OnWorkspace()
	site, inside := cmp.Or(options.On, w.Site), append(inside, w.git.remoteMountPoints()...)
	files, err := site.newVolume(ctx, w.Host, options.Tree, w.timesOf(options.Tree), inside)
	if err != nil {
		return nil, err
	}
	fork := &Workspace{
		Layout: w.Private(options.Name, files.Mount, shown), Host: w.Host,
		files: volumeFiles{files}, Site: site, showLeftOut: showLeftOut,
	}
	if w.git != nil {
		if fork.git, err = w.git.fork(ctx, site, options.Name, options.forTrial); err != nil {
			return nil, err
		}
		fork.Layout = fork.git.mountIn(fork.Layout)
	}
	return &Copy{Workspace: fork, volume: files, base: options.Base}, nil
}

// Merge brings the changes from base to tree into the workspace: all of them, or with a *ConflictError none. It returns
// the versions of ignored files that it has set aside.
func (w *Workspace) Merge(ctx context.Context, base, tree snapshot.Hash) (aside []snapshot.Change, err error) {
	if base == tree {
		return nil, nil
	}
	if w.Kind() == mounts.ReadOnly {
		return nil, errors.New("the caller's workspace is read-only")
	}
	w.merging.Lock()
	defer w.merging.Unlock()
	m := &Merge{Store: w.Host.Store, Base: base, Tree: tree, Protected: w.Host.Protected(), Rules: w.Host.Rules()}
	if err := w.files.Merge(ctx, m); err != nil {
		return nil, err
	}
	return m.Aside, nil
}
