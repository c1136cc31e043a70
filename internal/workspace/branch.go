package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

var errNoGit = errors.New("a branch needs git in the sandbox, which this run does not have; the warning above says why")

// CheckBranches returns the commit that the branches start from: start, or if that is empty the user's HEAD. It fails
// unless all of them can be made.
func CheckBranches(
	ctx context.Context, location *locate.Workspace, start string, branches []gitsync.Branch,
) (commit string, err error) {
	repo, err := gitsync.Open(location)
	switch {
	case err != nil:
	case repo == nil:
		err = fmt.Errorf("%s is not the top of a git repository; run nestbox in one", location.Root)
	case start == "":
		start, err = repo.Head()
	case !repo.HasCommit(ctx, start):
		err = fmt.Errorf("the repository no longer has commit %.12s, where the run began; start a new one", start)
	}
	if err == nil {
		err = repo.CheckBranches(ctx, branches)
	}
	if err != nil {
		return "", fmt.Errorf("--branch: %w", err)
	}
	return start, nil
}

// CheckoutOptions describe a private copy that has a commit checked out.
type CheckoutOptions struct {
	Commit string
	// Base and Tree, unless zero, are an earlier checkout's first and last files, to go on with.
	Base, Tree snapshot.Hash
}

// Checkout returns a private copy with the files of a commit and the user's ignored files, but without what the user
// has not committed. Prepare comes first. The caller releases the copy.
func (r *Root) Checkout(ctx context.Context, o CheckoutOptions) (*Copy, error) {
	// Only a read of the user's files tells what is too large to copy.
	now, err := r.direct.Freeze(ctx)
	if err != nil {
		return nil, err
	}
	fork, script := ForkOptions{Name: r.newCopyName(), Base: now, Tree: now, ShowLeftOut: true}, gitsync.CheckoutScript
	if o.Tree != (snapshot.Hash{}) {
		fork.Base, fork.Tree, script = o.Base, o.Tree, gitsync.ResetScript
	}
	c, err := r.direct.forkAndRun(ctx, fork, script(o.Commit, r.direct.Host.spared()))
	if err == nil && o.Tree == (snapshot.Hash{}) {
		c.base, err = c.Collect(ctx, r.options.Warn)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot check out commit %.12s: %w", o.Commit, err)
	}
	return c, nil
}

func (r *Root) newCopyName() string {
	r.checkouts++
	return "branch-" + strconv.Itoa(r.checkouts)
}

// forkAndRun returns a fork in which a script has run git.
func (w *Workspace) forkAndRun(ctx context.Context, options ForkOptions, script string) (*Copy, error) {
	if w.git == nil {
		return nil, errNoGit
	}
	c, err := w.Fork(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := c.runInFiles(ctx, script); err != nil {
		c.Drop()
		return nil, err
	}
	return c, nil
}

// runInFiles runs git where it can write the copy's files and its git directory, and nothing else.
func (c *Copy) runInFiles(ctx context.Context, script string) error {
	if err := errors.Join(c.git.dir.Exclude(c.Host.spared()), c.git.push(ctx)); err != nil {
		return err
	}
	mounts := c.GitMounts()
	files := slices.IndexFunc(mounts, func(m container.Mount) bool { return m.Target == c.Host.Location.Root })
	mounts[files].ReadOnly = false
	if err := c.runGit(ctx, mounts, script, io.Discard); err != nil {
		return err
	}
	return c.git.pull(ctx)
}

// Drop gives back all of a copy that holds nobody's work.
func (c *Copy) Drop() {
	c.Release()
	c.Discard()
	c.DiscardGit()
}

// Head returns the commit that commands have left checked out, as of the last import, or "".
func (w *Workspace) Head() string {
	if w.git == nil {
		return ""
	}
	return w.git.dir.Head()
}

// ResetHead moves the copy's HEAD and index to one of the user's commits. No command may be running.
func (c *Copy) ResetHead(ctx context.Context, commit string) error {
	return c.runInFiles(ctx, gitsync.ResetScript(commit, c.Host.spared()))
}

// spared returns the paths that git must leave alone in a copy: those that no change set may write, and the
// repositories inside the workspace.
func (h *Host) spared() []string {
	paths := slices.DeleteFunc(h.Protected(), func(path string) bool { return locate.Within(path, ".git") })
	return sorted.Union(paths, h.nestedRepositories())
}

func (h *Host) nestedRepositories() (dirs []string) {
	for _, git := range Relative(h.Location.Root, h.Location.Git) {
		if dir, nested := strings.CutSuffix(git, "/.git"); nested {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// BranchOptions describe the work that goes on a branch.
type BranchOptions struct {
	Branch gitsync.Branch
	Commit gitsync.Commit
	// Base and Tree are the first and the last files of the work's checkout.
	Base, Tree snapshot.Hash
	// Record is called with the move, and if it fails none is made.
	Record func([]gitsync.Move) error
	// On is as in ForkOptions.
	On *Site
}

// MakeBranch commits a tree, and puts that on a branch of the user's repository. It works in a new copy, so nothing
// that an agent has configured in git decides what the commit holds. It returns the branch's commit, or "" if there was
// nothing to put there. The notes are for the user. Calls come one at a time.
func (r *Root) MakeBranch(ctx context.Context, o BranchOptions) (tip string, notes []string, err error) {
	host := r.direct.Host
	if err := host.checkCommittable(o.Base, o.Tree); err != nil {
		return "", nil, err
	}
	if r.direct.git != nil && !r.repo.real.HasCommit(ctx, o.Commit.Parent) {
		notes = append(notes, "the agent's own commits are not available, so all of its changes are in one")
		o.Commit.Parent = o.Commit.Start
	}
	fork := ForkOptions{Name: r.newCopyName(), Base: o.Base, Tree: o.Tree, On: o.On}
	c, err := r.direct.forkAndRun(ctx, fork, gitsync.CommitScript(o.Commit, host.spared()))
	if err != nil {
		return "", notes, err
	}
	defer c.Drop()
	options := c.importOptions(ctx, fork.Name, o.Record)
	err = c.readPack(ctx, func(stream io.Reader) (err error) {
		var more []string
		tip, more, err = c.git.dir.ImportBranch(ctx, stream, o.Branch, o.Commit.Start, options)
		notes = append(notes, more...)
		return err
	})
	return tip, notes, err
}

// checkCommittable fails if a commit would lack one of the changes that are not ignored.
func (h *Host) checkCommittable(base, tree snapshot.Hash) error {
	changes, err := h.Store.Diff(base, tree)
	if err != nil {
		return err
	}
	spared := h.spared()
	for _, path := range diff.Files(diff.IgnoredIn(h.Store, h.Rules(), base, tree).Others(changes)) {
		if at := slices.IndexFunc(spared, func(dir string) bool { return locate.Within(path, dir) }); at >= 0 {
			return fmt.Errorf("a commit cannot hold the change to %s, since %s is masked, protected or a repository "+
				"of its own", path, spared[at])
		}
	}
	return nil
}
