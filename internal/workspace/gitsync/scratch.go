package gitsync

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// lockLink is a hard link, in a session's scratch directory, to the index.lock that the session holds. Git's lock does
// not say whose it is. The link tells a lock that a killed nestbox left from one of the user's.
const lockLink = "index-lock"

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
	dir, err := os.Open(path)
	if err == nil {
		// On a file system without locks, Recover cannot lock the directory either, and so leaves it alone.
		_ = unix.Flock(int(dir.Fd()), unix.LOCK_EX)
	}
	return dir, err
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
	dir, err := os.Open(scratch)
	if err != nil {
		return false
	}
	defer dir.Close()
	// An empty one may be about to be locked.
	names, _ := dir.Readdirnames(1)
	if len(names) == 0 || unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return false
	}
	lock := filepath.Join(r.gitDir, "index.lock")
	held, heldErr := os.Lstat(lock)
	link, linkErr := os.Lstat(filepath.Join(scratch, lockLink))
	wasLocked = heldErr == nil && linkErr == nil && os.SameFile(held, link)
	if wasLocked && os.Remove(lock) != nil {
		return false
	}
	_ = os.RemoveAll(scratch)
	return wasLocked
}

// createLock makes the lock file, and fails with fs.ErrExist if someone holds it.
func (g *session) createLock(path string) (*os.File, error) {
	const create = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	link := filepath.Join(g.scratch, lockLink)
	file, err := os.OpenFile(link, create, 0o666)
	if err != nil {
		return nil, err
	}
	if os.Link(link, path) == nil {
		return file, nil
	}
	_, _ = file.Close(), os.Remove(link)
	// The file system may have no hard links.
	return os.OpenFile(path, create, 0o666)
}
