package appdir

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// RunDir makes a directory in Support that lasts as long as a run, and removes those of dead runs. remove deletes
// a directory that containers have written.
func RunDir(run string, remove func(dir string) error) (dir string, release func() error, err error) {
	runs, err := runsDir()
	if err != nil {
		return "", nil, err
	}
	// The lock comes first, so that nobody takes the directory for a dead run's.
	dir = filepath.Join(runs, run)
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", nil, err
	}
	release = func() error { return errors.Join(remove(dir), os.Remove(lock.Path()), lock.Close()) }
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", nil, errors.Join(err, release())
	}
	// What stays is tried again, and reported by `nestbox clean`.
	_ = SweepRunDirs(remove)
	return dir, release, nil
}

// SweepRunDirs removes the directories of runs that are dead.
func SweepRunDirs(remove func(dir string) error) error {
	runs, err := runsDir()
	entries, _ := os.ReadDir(runs)
	for _, entry := range entries {
		if !entry.IsDir() {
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

func runsDir() (string, error) {
	support, err := Support()
	if err != nil {
		return "", err
	}
	runs := filepath.Join(support, "runs")
	return runs, os.MkdirAll(runs, 0o700)
}
