package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// releasedDir holds what scripts/record-release has recorded of the last release.
const releasedDir = "testdata/released"

// fixtureUID owns the workspaces when the tests run as root, since a command's rating depends on whether root runs it.
const fixtureUID = 54320

// fixture names a directory of releasedDir: a workspace and a state directory, as the release left them.
//
// Journals are hash-chained and name the workspace's absolute path, and the snapshot store is keyed by that path. So
// that the release's bytes can be used unchanged, each fixture is recorded and tested at one fixed path, where tests
// take turns.
type fixture string

func (f fixture) path(names ...string) string {
	return filepath.Join(releasedDir, string(f), filepath.Join(names...))
}

// restore returns a world with the fixture's files, and no engine.
func (f fixture) restore(t *testing.T) *world {
	t.Parallel()
	return f.copyInto(worldWithoutEngine(t, f.claimWorkspace(t)))
}

// restoreWithEngine is restore for a test that runs containers.
func (f fixture) restoreWithEngine(t *testing.T) *world { return f.copyInto(f.emptyWorld(t)) }

// emptyWorld has an empty workspace at the fixture's path.
func (f fixture) emptyWorld(t *testing.T) *world {
	t.Parallel()
	containertest.RequireDocker(t)
	w := worldAround(t, f.claimWorkspace(t))
	w.useFixtureSettings()
	return w
}

// useFixtureSettings chooses an image that is the same on every machine, and a policy that refuses rm -rf.
func (w *world) useFixtureSettings() {
	w.env = append(w.env, "NESTBOX_IMAGE="+containertest.Busybox(w.t), "NESTBOX_APPROVE=medium")
}

func (f fixture) copyInto(w *world) *world {
	check(w.t, os.CopyFS(w.stateDir(), os.DirFS(f.path("state"))))
	check(w.t, os.CopyFS(w.workspace, os.DirFS(f.path("workspace"))))
	w.normalizeWorkspace()
	return w
}

// normalizeWorkspace sets the modes that the snapshots hold, whatever the umask is, and an owner other than root.
func (w *world) normalizeWorkspace() {
	check(w.t, filepath.WalkDir(w.workspace, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if os.Getuid() == 0 {
			err = os.Lchown(path, fixtureUID, fixtureUID)
		}
		if entry.IsDir() {
			return errors.Join(err, os.Chmod(path, 0o755))
		}
		return errors.Join(err, os.Chmod(path, 0o644))
	}))
}

// claimWorkspace waits until no other test, of any process, uses the fixture's path, and returns it empty.
func (f fixture) claimWorkspace(t *testing.T) string {
	if resolved, _ := filepath.EvalSymlinks("/tmp"); resolved != "/tmp" {
		t.Skip("the fixtures name paths in /tmp, which is a symbolic link here")
	}
	dir := "/tmp/nestbox-released-" + string(f)
	lock, err := lockDir(dir)
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(os.RemoveAll(dir), lock.Close())) })
	workspace := filepath.Join(dir, "workspace")
	// A test that was killed has left its files.
	check(t, os.RemoveAll(workspace))
	check(t, os.Mkdir(workspace, 0o755))
	return workspace
}

// lockDir makes a directory and locks it until the file is closed. Whoever holds the lock removes the directory first,
// so a waiter tries again if the one that it has locked is gone.
func lockDir(dir string) (*os.File, error) {
	for {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		lock, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		locked, _ := lock.Stat()
		if current, err := os.Lstat(dir); err != nil || !os.SameFile(locked, current) {
			_ = lock.Close()
			continue
		}
		if int(locked.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			return nil, errors.Join(errors.New(dir+" belongs to another user; remove it"), lock.Close())
		}
		return lock, nil
	}
}
