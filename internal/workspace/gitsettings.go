package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/gitfilter"
	"github.com/nestbox/nestbox/internal/workspace/gitsettings"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// PreloadGitSettings starts to read the user's git settings, which takes a process, while the engine is being opened.
// The function that it returns waits for them. It returns nil after a failure, which Prepare meets again and reports.
func PreloadGitSettings(
	ctx context.Context, location *locate.Workspace, layout *mounts.Layout, masks *Masks,
) func() *gitsettings.Settings {
	read := sync.OnceValue(func() (settings *gitsettings.Settings) {
		if repo, _ := gitsync.Open(location); repo != nil {
			settings, _ = repo.ReadSettings(ctx, settingsOptions(masks, layout.Extra()))
		}
		return settings
	})
	go read()
	return read
}

// UseGitSettings spares the first Prepare the reading of the settings, unless they are nil.
func (r *Root) UseGitSettings(settings *gitsettings.Settings) { r.repo.preloaded = settings }

func settingsOptions(masks *Masks, extra []container.Mount) gitsync.SettingsOptions {
	options := gitsync.SettingsOptions{
		Env: os.Environ(), Secret: masks.tracker.IsSecret, Filter: protocol.GuestPath + " " + protocol.ModeFilter,
	}
	for _, m := range extra {
		if !m.ReadOnly {
			options.Writable = append(options.Writable, m.Source)
		}
	}
	return options
}

// loadSettings gives the sandbox's git the user's settings, hooks and filters.
func (r *repository) loadSettings(ctx context.Context, warn func(string)) error {
	options := settingsOptions(r.host.Masks, r.extra)
	options.Remote, options.Loaded = r.remote, r.preloaded
	warnings, err := r.real.LoadSettings(ctx, options)
	for _, text := range warnings {
		warn(text)
	}
	r.warnOfLFS = sync.OnceFunc(func() {
		warn("the LFS objects are over --snapshot-size, so the engine gets at most those of the current files")
	})
	return err
}

// remoteLFS is a remote engine's copy of the real LFS objects.
type remoteLFS struct {
	archive *volume.Archive
	// stagedOnly is set once all of the objects have turned out to be too large.
	stagedOnly bool
}

// sendLFSObjects brings that copy up to date. If the whole history is too large it sends what the index needs, and if
// that is too, nothing: git then refuses to check those files out, and works otherwise.
func (r *repository) sendLFSObjects(ctx context.Context, to *Site) error {
	objects, found := r.real.LFSMount()
	if !found {
		return nil
	}
	lfs := &to.lfs
	if lfs.archive == nil {
		lfs.archive = to.volumes.Archive("git-lfs")
	}
	if !lfs.stagedOnly {
		if err := lfs.archive.Add(ctx, objects.Source, gitfilter.IsObject); !errors.Is(err, volume.ErrTooLarge) {
			return err
		}
		lfs.stagedOnly = true
		r.warnOfLFS()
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
func (r *repository) remoteLFSMounts(on *Site) []container.Mount {
	if on.lfs.archive == nil {
		return nil
	}
	place, _ := r.real.LFSMount()
	m := on.lfs.archive.Mount
	m.Target, m.ReadOnly = place.Target, true
	return []container.Mount{m}
}
