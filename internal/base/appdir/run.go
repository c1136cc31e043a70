package appdir

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// SweepRunDirs removes the git directories that killed runs of an older nestbox have left in Support, once they are
// older than maxAge. Nothing can import them, but they may hold commits. remove deletes a directory that containers
// have written.
func SweepRunDirs(maxAge time.Duration, remove func(dir string) error) error {
	support, err := Support()
	if err != nil {
		return err
	}
	runs := filepath.Join(support, "runs")
	entries, _ := os.ReadDir(runs)
	for _, entry := range entries {
		if info, gone := entry.Info(); gone != nil || !info.IsDir() || time.Since(info.ModTime()) < maxAge {
			continue
		}
		dir := filepath.Join(runs, entry.Name())
		lock := flock.New(dir + ".lock")
		if dead, _ := lock.TryLock(); dead {
			err = errors.Join(err, remove(dir))
			_ = os.Remove(lock.Path())
		}
		_ = lock.Close()
	}
	return err
}
