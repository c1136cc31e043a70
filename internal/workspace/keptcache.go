package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
)

// A worker's cache ends with it. So what an install has left there is kept in a file on the host, for the run's other
// workers and for later runs.

const (
	// maxKeptCache bounds such a file, and keptCacheIdle the time for which one is kept that no run uses.
	maxKeptCache  = 4 << 30
	keptCacheIdle = 30 * 24 * time.Hour
	// keptCacheVersion is a part of each file's name.
	keptCacheVersion = 1
)

func keptCachesDir() (string, error) {
	support, err := appdir.Support()
	return filepath.Join(support, "caches"), err
}

func (h *Host) keptCachePath(key string) (string, error) {
	dir, err := keptCachesDir()
	name := fmt.Sprintf("%.16x.v%d", sha256.Sum256([]byte(key+"\x00"+h.Location.Root)), keptCacheVersion)
	return filepath.Join(dir, name), err
}

// KeepCache keeps what a mount of the workspace's site holds as the cache of every other site. key stands for all
// that decides where those files can be used.
func (w *Workspace) KeepCache(ctx context.Context, cache container.Mount, key string) error {
	path, err := w.Host.keptCachePath(key)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	// The next run tries again.
	_, _ = RemoveKeptCaches(keptCacheIdle)
	err = w.retry(func() error {
		pending, err := renameio.NewPendingFile(path,
			renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
		if err != nil {
			return err
		}
		defer func() { _ = pending.Cleanup() }()
		if err := w.volumes.Export(ctx, cache, pending, maxKeptCache); err != nil {
			return err
		}
		return pending.CloseAtomicallyReplace()
	})
	if err != nil {
		return err
	}
	file, err := w.Host.openKeptCache(key)
	w.furnished.mu.Lock()
	defer w.furnished.mu.Unlock()
	w.furnished.cache = file
	return err
}

// HasKeptCache reports whether KeepCache has left a cache under the key.
func (h *Host) HasKeptCache(key string) bool {
	path, err := h.keptCachePath(key)
	return err == nil && os.Chtimes(path, time.Time{}, time.Now()) == nil
}

// UseKeptCache gives that cache, if there is one, to the workspace's site and to every other.
func (w *Workspace) UseKeptCache(ctx context.Context, key string) error {
	if _, err := w.Host.openKeptCache(key); errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return w.furnish(ctx, w.Host)
}

// openKeptCache makes a file part of the furniture. It stays open, so it serves the run even if it is removed.
func (h *Host) openKeptCache(key string) (*os.File, error) {
	path, err := h.keptCachePath(key)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	h.furniture.mu.Lock()
	defer h.furniture.mu.Unlock()
	h.furniture.close()
	h.furniture.cache = file
	return file, nil
}

// RemoveKeptCaches removes the caches that no run has used for the given time, and returns how many bytes they had.
func RemoveKeptCaches(idle time.Duration) (freed int64, err error) {
	dir, err := keptCachesDir()
	if err != nil {
		return 0, err
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, gone := entry.Info()
		if gone != nil || time.Since(info.ModTime()) < idle {
			continue
		}
		// A live run may be writing a file that does not have its name yet.
		if entry.Name()[0] == '.' && time.Since(info.ModTime()) < time.Hour {
			continue
		}
		err, freed = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name()))), freed+info.Size()
	}
	return freed, err
}
