package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// sendObjects brings the engine's copy of the real objects up to date.
func (r *Run) sendObjects(ctx context.Context, folder *gitsync.Dir) error {
	if err := r.checkHistoryHasNoSecret(); err != nil {
		return err
	}
	if r.git.objects == nil {
		r.git.objects = r.history.copies.Archive("git-objects")
	}
	return r.git.objects.Add(ctx, folder.Remote().Objects.Source, gitsync.IsObject)
}

// checkHistoryHasNoSecret fails if git tracks a masked file, which would then leave this machine with the objects.
func (r *Run) checkHistoryHasNoSecret() error {
	masked := r.maskedPaths()
	if len(masked) == 0 {
		return nil
	}
	tracked, err := locate.TrackedFiles(locate.IndexOf(r.workspace.Root))
	// The usual masks pass over tracked files, so only those that were asked for can be at stake.
	if err != nil && len(r.options.Secrets.Mask) > 0 {
		return errors.New("git's index cannot be read in full, so its history may hold a masked file; leave out --mask")
	}
	for file := range tracked {
		for at := file; at != "." && at != "/"; at = filepath.Dir(at) {
			if slices.Contains(masked, at) {
				return fmt.Errorf("%s is masked, and git's history would take it to the engine; --unmask it, or do without git", file)
			}
		}
	}
	return nil
}

// ignoredInGit returns the masked paths and, where they lack their .git, nested repositories.
func (r *Run) ignoredInGit() []string {
	paths := r.maskedPaths()
	for _, git := range r.fromRoot(r.workspace.Git) {
		if nested, ok := strings.CutSuffix(git, "/.git"); ok && r.blind() {
			paths = append(paths, nested)
		}
	}
	return paths
}

// sendGit gives a space a copy of its git directory, for an engine that cannot mount the directory itself.
func (s *space) sendGit(ctx context.Context, name string) error {
	r, places := s.run, s.git.Remote()
	s.gitCopy = r.history.copies.SyncedDir(name+"-git", places.Dir.Source)
	if err := s.gitCopy.Push(ctx); err != nil {
		return fmt.Errorf("cannot copy the git directory to the engine: %w", err)
	}
	dir, objects := s.gitCopy.Mount, r.git.objects.Mount
	dir.Target, objects.Target, objects.ReadOnly = places.Dir.Target, places.Objects.Target, true
	s.Layout = s.WithGit(nil, []container.Mount{dir, objects})
	return nil
}

// fetchGit makes the space's git directory on the host show what commands have done in the engine's copy of it.
func (s *space) fetchGit(ctx context.Context) error {
	if s.gitCopy == nil {
		return nil
	}
	if err := s.gitCopy.Pull(ctx); err != nil {
		return fmt.Errorf("cannot bring over what git did in the sandbox: %w", err)
	}
	return nil
}
