package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/gitsettings"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// objectsVolume names a remote engine's copy of the real objects.
const objectsVolume = "git-objects"

// repository is the user's git repository, as all git directories of one run share it.
type repository struct {
	host *Host
	run  string
	// remote and ownMasks are as in RootOptions.
	remote, ownMasks bool
	// extra are the user's own mounts.
	extra     []container.Mount
	preloaded *gitsettings.Settings

	tried bool
	real  *gitsync.Repo
	// dirs holds the run's git directories, and comes from makeDirs.
	makeDirs func() (string, error)
	dirs     string
	// refreshes counts the times that the user may have added objects.
	refreshes atomic.Int64
	packs     gitsync.Packs
	// warnOfLFS tells the user once, however many sites there are.
	warnOfLFS func()
}

// exportOnce returns the root agent's git directory. It returns nil if there is no repository, or after a warning if
// it cannot be exported, and does not try again. It fails only when it is interrupted, or its worker fails.
func (r *repository) exportOnce(ctx context.Context, site *Site, warn func(string)) (*gitDir, error) {
	if r.tried {
		return nil, nil
	}
	git, err := r.export(ctx, site, warn)
	switch {
	case err != nil && ctx.Err() != nil, errors.Is(err, container.ErrWorker):
		return nil, errors.Join(err, gitsync.Remove(r.dirs))
	case err != nil && r.remote:
		warn(fmt.Sprintf("the copy of the workspace has no git repository: %v", err))
	case err != nil:
		warn(fmt.Sprintf("git is read-only in the sandbox: %v", err))
	}
	r.tried = true
	return git, nil
}

func (r *repository) export(ctx context.Context, site *Site, warn func(string)) (_ *gitDir, err error) {
	if r.real, err = gitsync.Open(r.host.Location); err != nil || r.real == nil {
		return nil, err
	}
	if r.real.Recover() {
		warn("an earlier run was killed while it updated git, so the index may be behind the branch; " +
			"`nestbox resume RUN` finishes that, and `nestbox undo --force RUN` takes the run back")
	}
	if err := r.loadSettings(ctx, warn); err != nil {
		return nil, err
	}
	if r.dirs, err = r.makeDirs(); err != nil {
		return nil, err
	}
	dir, err := r.real.Export(filepath.Join(r.dirs, "root"))
	if err != nil {
		return nil, err
	}
	if err := dir.Exclude(r.ignored()); err != nil {
		return nil, err
	}
	if r.remote {
		if err := r.sendObjects(ctx, site, dir, true); err != nil {
			return nil, err
		}
	}
	return &gitDir{repo: r, dir: dir}, nil
}

// ignored returns what git must ignore in the sandbox: the masked paths, and on a remote engine the nested
// repositories, which lack their .git there.
func (r *repository) ignored() []string {
	paths := r.host.Masks.Paths()
	for _, git := range Relative(r.host.Location.Root, r.host.Location.Git) {
		if nested, ok := strings.CutSuffix(git, "/.git"); ok && r.remote {
			paths = append(paths, nested)
		}
	}
	return paths
}

// sendObjects brings a remote engine's copy of the real objects up to date. Unless it is to look again, it
// trusts a copy that was made since the last refresh.
func (r *repository) sendObjects(ctx context.Context, to *Site, dir *gitsync.Dir, lookAgain bool) error {
	to.sending.Lock()
	defer to.sending.Unlock()
	now := r.refreshes.Load() + 1
	if to.refreshes == now && !lookAgain {
		return nil
	}
	if err := r.checkHistoryHasNoSecret(); err != nil {
		return err
	}
	if to.objects == nil {
		to.objects = to.volumes.Archive(objectsVolume)
	}
	err := to.retry(func() error {
		add := func(dir string) error { return to.objects.Add(ctx, dir, gitsync.IsObject) }
		needless, err := r.real.SendRepacked(ctx, &r.packs, to.objects.Names(), add)
		if err != nil {
			return err
		}
		to.objects.Omit(needless)
		if err := add(dir.Remote().Objects.Source); err != nil {
			return err
		}
		return r.sendLFSObjects(ctx, to)
	})
	if err == nil {
		to.refreshes = now
	}
	return err
}

// checkHistoryHasNoSecret fails if git tracks a masked file, which would then leave this machine with the objects.
func (r *repository) checkHistoryHasNoSecret() error {
	masked := r.host.Masks.Paths()
	if len(masked) == 0 {
		return nil
	}
	tracked, err := locate.TrackedFiles(locate.IndexOf(r.host.Location.Root))
	// The usual masks pass over tracked files, so only the user's own can be at stake.
	if err != nil && r.ownMasks {
		return errors.New("git's index cannot be read in full, so its history may hold a masked file; leave out --mask")
	}
	for file := range tracked {
		for at := file; at != "." && at != "/"; at = filepath.Dir(at) {
			if slices.Contains(masked, at) {
				return fmt.Errorf("%s is masked, and git's history would take it to the engine; "+
					"--unmask it, or do without git", file)
			}
		}
	}
	return nil
}
