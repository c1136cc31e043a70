package workspace

import (
	"context"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// WindUpTimeout bounds the work that secures an agent's changes, which is done after an interruption too.
const WindUpTimeout = 10 * time.Minute

// RootOptions choose the root agent's workspace.
type RootOptions struct {
	// Run is the run's id. It names the refs that keep its commits.
	Run string
	// GitDirs returns the directory in which the run's git directories are made. The caller removes it.
	GitDirs func() (string, error)
	// Remote is set if the engine cannot bind-mount the user's directory.
	Remote bool
	// Review gives the root agent a private copy.
	Review bool
	// ReviewBase and ReviewTree, unless zero, are the changes that a resumed review goes on with.
	ReviewBase, ReviewTree snapshot.Hash
	// Commit, if set, is what the review's copy is a checkout of, in place of the user's files.
	Commit string
	// OwnMasks is set if the user has named files to mask.
	OwnMasks bool
	Warn     func(string)
}

// Root provides the root agent's workspace: the user's directory itself, a private copy of it for a review, or a
// synced copy on a remote engine. Its methods are called one at a time.
type Root struct {
	options RootOptions
	// direct is the user's directory. On a remote engine no container gets its mounts.
	direct *Workspace
	repo   *repository
	// At most one of review and sync is set, by the first Prepare.
	review *Copy
	sync   *Sync
	// checkouts counts the copies that were made for branches.
	checkouts int
	// copied are the user's mounts, if the engine gets copies of them.
	copied []mounts.Copied
}

// NewRoot returns the Root of a run. It copies nothing yet.
func NewRoot(host *Host, layout *mounts.Layout, site *Site, options RootOptions) *Root {
	if options.Remote {
		layout = layout.Remote()
	} else {
		// No other machine is left with the user's files.
		site.volumes.Kept = host.kept
	}
	layout, copied := copiesFor(site, layout)
	return &Root{
		options: options, copied: copied,
		direct: &Workspace{Layout: layout, Host: host, files: host, Site: site},
		repo: &repository{
			host: host, run: options.Run, remote: options.Remote, ownMasks: options.OwnMasks,
			extra: layout.Extra(), makeDirs: options.GitDirs,
		},
	}
}

// Prepare brings the workspace up to date with the user's files and repository, before each piece of work. The first
// call makes the copy, if there is to be one. A review's copy is left as it is after that.
func (r *Root) Prepare(ctx context.Context) (err error) {
	if r.review != nil {
		return nil
	}
	if r.direct.Kind() != mounts.ReadOnly {
		// They are read meanwhile, so that the run does not wait for them.
		go r.direct.Host.Rules()
	}
	if err := r.refreshMounts(ctx); err != nil {
		return err
	}
	if err := r.prepareGit(ctx); err != nil {
		return err
	}
	switch {
	case r.sync != nil:
		err = r.sync.push(ctx)
	case r.options.Review && r.direct.Kind() != mounts.ReadOnly:
		r.review, err = r.forkForReview(ctx)
	case r.options.Remote:
		r.sync, err = startSync(ctx, r.direct, r.options.Warn)
	}
	return err
}

func (r *Root) prepareGit(ctx context.Context) error {
	if r.direct.git != nil {
		return r.direct.git.refresh()
	}
	// A read-only workspace can show the real .git.
	if r.direct.Kind() == mounts.ReadOnly && !r.options.Remote {
		return nil
	}
	git, err := r.repo.exportOnce(ctx, r.direct.Site, r.options.Warn)
	if git != nil {
		r.direct.git, r.direct.Layout = git, git.mountIn(r.direct.Layout)
	}
	return err
}

func (r *Root) forkForReview(ctx context.Context) (*Copy, error) {
	if o := r.options; o.Commit != "" {
		return r.Checkout(ctx, CheckoutOptions{Commit: o.Commit, Base: o.ReviewBase, Tree: o.ReviewTree})
	}
	now, err := r.direct.Freeze(ctx)
	if err != nil {
		return nil, err
	}
	fork := ForkOptions{Name: "review", Base: now, Tree: now, ShowLeftOut: true}
	if r.options.ReviewTree != (snapshot.Hash{}) {
		fork.Base, fork.Tree = r.options.ReviewBase, r.options.ReviewTree
	}
	return r.direct.Fork(ctx, fork)
}

// Workspace returns what the root agent's commands see. It does not change after a Prepare has succeeded.
func (r *Root) Workspace() *Workspace {
	if r.sync != nil {
		return r.sync.copy.Workspace
	}
	return r.Durable()
}

// Durable returns the workspace whose files the run's result is taken from. It differs from Workspace only on a remote
// engine, where it is the user's directory and not the synced copy.
func (r *Root) Durable() *Workspace {
	if r.review != nil {
		return r.review.Workspace
	}
	return r.direct
}

// Review returns the private copy of a review, or nil.
func (r *Root) Review() *Copy { return r.review }

// Sync returns what keeps a remote engine's copy in step, or nil.
func (r *Root) Sync() *Sync { return r.sync }
