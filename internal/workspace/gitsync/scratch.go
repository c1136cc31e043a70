package gitsync

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// lockTwin is a second name, in a session's scratch directory, of the index.lock that the session holds. Git's lock does
// not say whose it is, and this tells one that a killed nestbox has left from one of the user's.
const lockTwin = "index-lock"

// scratchPrefix differs between the worktrees of a repository, since each has an index of its own.
func (r *Repo) scratchPrefix() string {
	return fmt.Sprintf("tmp_nestbox-%.4x-", sha256.Sum256([]byte(r.gitDir)))
}

// newScratch makes a scratch directory, which counts as in use until the returned file is closed.
func (r *Repo) newScratch() (*os.File, error) {
	path, err := os.MkdirTemp(filepath.Join(r.common, "objects"), r.scratchPrefix())
	if err != nil {
		return nil, err
	}
	folder, err := os.Open(path)
	if err == nil {
		// Where there are no locks, nobody else gets one either.
		_ = unix.Flock(int(folder.Fd()), unix.LOCK_EX)
	}
	return folder, err
}

// Recover removes what a killed nestbox has left in the repository: scratch directories, and its lock on the index.
// It reports that lock, since the refs may then have moved without the index.
func (r *Repo) Recover() (wasLocked bool) {
	objects := filepath.Join(r.common, "objects")
	entries, _ := os.ReadDir(objects)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), r.scratchPrefix()) {
			wasLocked = r.removeIfAbandoned(filepath.Join(objects, entry.Name())) || wasLocked
		}
	}
	return wasLocked
}

func (r *Repo) removeIfAbandoned(scratch string) (wasLocked bool) {
	folder, err := os.Open(scratch)
	if err != nil {
		return false
	}
	defer folder.Close()
	// An empty one may be about to be locked.
	if names, _ := folder.Readdirnames(1); len(names) == 0 || unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return false
	}
	lock := filepath.Join(r.gitDir, "index.lock")
	held, heldErr := os.Lstat(lock)
	twin, twinErr := os.Lstat(filepath.Join(scratch, lockTwin))
	if wasLocked = heldErr == nil && twinErr == nil && os.SameFile(held, twin); wasLocked && os.Remove(lock) != nil {
		return false
	}
	_ = os.RemoveAll(scratch)
	return wasLocked
}

// createLock makes the lock file, and fails with fs.ErrExist if someone holds it.
func (g *session) createLock(path string) (*os.File, error) {
	const create = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	twin := filepath.Join(g.scratch, lockTwin)
	file, err := os.OpenFile(twin, create, 0o666)
	if err != nil {
		return nil, err
	}
	if os.Link(twin, path) == nil {
		return file, nil
	}
	_, _ = file.Close(), os.Remove(twin)
	// The file system may have no hard links.
	return os.OpenFile(path, create, 0o666)
}
