// Package guestsetup is the containers' side of a set-up on the host image, where layers lie over the directories of
// this machine.
package guestsetup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Conceal is what root must not learn during a set-up. It is removed through the layers, so from this machine nothing.
type Conceal struct {
	// All that this user cannot read goes from Dirs.
	UID, GID uint32
	Dirs     []string
	// Emptied directories lose all that they hold.
	Emptied []string
}

// The first arguments of Main.
const (
	// DoConceal is followed by a Conceal, as JSON.
	DoConceal = "conceal"
	// DoFilled is followed by directories, and prints as JSON whether each holds anything.
	DoFilled = "filled"
)

// Main does what its two or more arguments ask.
func Main(args []string, stdout io.Writer) error {
	if args[0] == DoFilled {
		return printFilled(args[1:], stdout)
	}
	var c Conceal
	if err := json.Unmarshal([]byte(args[1]), &c); err != nil {
		return err
	}
	return c.apply()
}

func printFilled(dirs []string, stdout io.Writer) error {
	filled := make([]bool, len(dirs))
	for i, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		filled[i] = len(entries) > 0
	}
	return json.NewEncoder(stdout).Encode(filled)
}

func (c Conceal) apply() error {
	for _, dir := range c.Emptied {
		info, err := os.Lstat(dir)
		if err == nil {
			err = replace(dir, info)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, dir := range c.Dirs {
		if err := filepath.WalkDir(dir, c.visit); err != nil {
			return fmt.Errorf("cannot hide what commands may not read: %w", err)
		}
	}
	return nil
}

func (c Conceal) visit(path string, entry fs.DirEntry, err error) error {
	var info fs.FileInfo
	if err == nil {
		info, err = entry.Info()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || c.canRead(info):
		return err
	}
	if err := replace(path, info); err != nil || !info.IsDir() {
		return err
	}
	return fs.SkipDir
}

func (c Conceal) canRead(info fs.FileInfo) bool {
	stat, rights, needed := info.Sys().(*syscall.Stat_t), info.Mode().Perm(), fs.FileMode(0o4)
	if info.IsDir() {
		needed = 0o5
	}
	switch {
	case stat.Uid == c.UID:
		rights >>= 6
	case stat.Gid == c.GID:
		rights >>= 3
	}
	return rights&needed == needed
}

// replace removes a file. A directory is made again, since packages expect it, and then shows nothing of the layer
// below, not even what is added there later.
func replace(path string, info fs.FileInfo) error {
	if err := os.RemoveAll(path); err != nil || !info.IsDir() {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return errors.Join(os.Mkdir(path, 0o700), os.Chown(path, int(stat.Uid), int(stat.Gid)), os.Chmod(path, info.Mode()))
}
