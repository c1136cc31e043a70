package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/gitfilter"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// loadSettings gives the sandbox's git the user's settings, hooks and filters.
func (r *repository) loadSettings(ctx context.Context, warn func(string)) error {
	options := gitsync.SettingsOptions{
		Env: os.Environ(), Secret: r.host.Masks.tracker.IsSecret,
		Filter: protocol.GuestPath + " " + protocol.ModeFilter, Remote: r.remote,
	}
	for _, m := range r.extra {
		if !m.ReadOnly {
			options.Writable = append(options.Writable, m.Source)
		}
	}
	warnings, err := r.real.LoadSettings(ctx, options)
	for _, text := range warnings {
		warn(text)
	}
	r.lfs.warn = warn
	return err
}

// remoteLFS is a remote engine's copy of the real LFS objects.
type remoteLFS struct {
	archive *volume.Archive
	warn    func(string)
	// stagedOnly is set once all of the objects have turned out to be too large.
	stagedOnly bool
}

// sendLFSObjects brings that copy up to date. If the whole history is too large it sends what the index needs, and if
// that is too, nothing: git then refuses to check those files out, and works otherwise.
func (r *repository) sendLFSObjects(ctx context.Context) error {
	objects, found := r.real.LFSMount()
	if !found {
		return nil
	}
	lfs := &r.lfs
	if lfs.archive == nil {
		lfs.archive = r.volumes.Archive("git-lfs")
	}
	if !lfs.stagedOnly {
		if err := lfs.archive.Add(ctx, objects.Source, gitfilter.IsObject); !errors.Is(err, volume.ErrTooLarge) {
			return err
		}
		lfs.stagedOnly = true
		lfs.warn("the LFS objects are over --snapshot-size, so the engine gets at most those of the current files")
	}
	staged, err := r.real.StagedLFSObjects(ctx)
	if err != nil {
		return fmt.Errorf("cannot list the LFS files: %w", err)
	}
	err = lfs.archive.Add(ctx, objects.Source, func(name string) bool { return staged[name] })
	if errors.Is(err, volume.ErrTooLarge) {
		return lfs.archive.Add(ctx, objects.Source, func(string) bool { return false })
	}
	return err
}

// remoteLFSMounts returns the mount of that copy, if there is one.
func (r *repository) remoteLFSMounts() []container.Mount {
	if r.lfs.archive == nil {
		return nil
	}
	place, _ := r.real.LFSMount()
	m := r.lfs.archive.Mount
	m.Target, m.ReadOnly = place.Target, true
	return []container.Mount{m}
}
