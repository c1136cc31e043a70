// Package appdir knows where nestbox keeps its own files on the host. No container sees these directories.
package appdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// State returns the directory of journals and snapshots. It need not exist.
func State() (string, error) {
	if dir := os.Getenv("NESTBOX_STATE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := xdg("XDG_STATE_HOME", ".local/state")
	if err != nil {
		return "", errors.New("there is no home directory to keep the journal in; set NESTBOX_STATE_DIR")
	}
	return dir, nil
}

// Config returns the directory of the user's configuration. It need not exist.
func Config() (string, error) { return xdg("XDG_CONFIG_HOME", ".config") }

// Support makes and returns the directory of files that are mounted into containers, and of locks. It can be
// deleted whenever no run is live.
func Support() (string, error) {
	dir, err := xdg("XDG_CACHE_HOME", ".cache")
	if err == nil && MakePrivate(dir) == nil {
		return filepath.EvalSymlinks(dir)
	}
	dir = filepath.Join(os.TempDir(), fmt.Sprintf("nestbox-%d", os.Getuid()))
	if err := makeInShared(dir); err != nil {
		return "", fmt.Errorf("%w; set XDG_CACHE_HOME to a directory of your own", err)
	}
	return filepath.EvalSymlinks(dir)
}

// makeInShared is MakePrivate for a name that any user may have taken first, with a link or a directory of theirs.
func makeInShared(dir string) error {
	if err := os.Mkdir(dir, 0o700); !errors.Is(err, os.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Getuid() {
		return fmt.Errorf("%s is a link, a file or another user's directory", dir)
	}
	return MakePrivate(dir)
}

// SupportFile returns the path of a file in Support with the given content, which every user can read.
func SupportFile(name, content string) (string, error) {
	dir, err := Support()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	if have, err := os.ReadFile(path); err == nil && string(have) == content {
		return path, nil
	}
	return path, renameio.WriteFile(path, []byte(content), 0o444,
		renameio.WithStaticPermissions(0o444), renameio.WithTempDir(dir))
}

// MakePrivate makes a directory that only this user can enter.
func MakePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if info.Mode()&os.ModeSticky != 0 {
		return fmt.Errorf("%s is a shared directory", dir)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Getuid() && os.Getuid() != 0 {
		return fmt.Errorf("%s belongs to another user", dir)
	}
	if info.Mode().Perm() == 0o700 {
		return nil
	}
	return os.Chmod(dir, 0o700)
}

func xdg(variable, fallback string) (string, error) {
	// The specification says to ignore a relative path.
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "nestbox"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, fallback, "nestbox"), err
}

// Private makes the state directory, and returns all of nestbox's directories. They must exist before a container
// starts, to be hidden from it.
func Private(state string) ([]string, error) {
	if err := MakePrivate(state); err != nil {
		return nil, fmt.Errorf("cannot use the state directory: %w; "+
			"set NESTBOX_STATE_DIR to a directory of your own", err)
	}
	support, err := Support()
	if err != nil {
		return nil, err
	}
	private := []string{state, support}
	if config, err := Config(); err == nil {
		// Where it cannot be made, no command can make it either.
		_ = os.MkdirAll(config, 0o700)
		private = append(private, config)
	}
	return private, nil
}

// OfWorkspace returns the directory in the state directory for what belongs to one workspace. It need not exist.
func OfWorkspace(state, root string) string {
	return filepath.Join(state, "workspaces", fmt.Sprintf("%.12x", sha256.Sum256([]byte(root))))
}
