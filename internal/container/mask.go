package container

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// maskMount is a Mount with Masks: one that hides a particular file of the host.
type maskMount struct {
	protocol.Mask
	// source is the masked file's path on the host, and root that of the Bind that holds it.
	source, root string
	// dirs are the inodes of the directories between the two before the container started, innermost first.
	dirs []uint64
}

func inode(path string) uint64 {
	if info, err := os.Lstat(path); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return stat.Ino
		}
	}
	return 0
}

// findMasks fails with ErrMoved unless every masked file is in its place.
func findMasks(mounts []Mount) ([]maskMount, error) {
	var masks []maskMount
	for _, mount := range mounts {
		if mount.Masks == (Inodes{}) {
			continue
		}
		var bind Mount
		for _, outer := range mounts {
			holds := outer.Kind == Bind && strings.HasPrefix(mount.Target, outer.Target+"/")
			if holds && len(outer.Target) > len(bind.Target) {
				bind = outer
			}
		}
		if bind.Target == "" {
			return nil, fmt.Errorf("the mount at %s has Covers, but lies in no Bind", mount.Target)
		}
		m := maskMount{source: bind.Source + mount.Target[len(bind.Target):], root: bind.Source}
		m.Mask = protocol.Mask{
			Path: mount.Target, File: mount.Masks.File, Dir: mount.Masks.Dir,
			Root: bind.Target, RootInode: inode(bind.Source),
		}
		for dir := filepath.Dir(m.source); len(dir) > len(m.root); dir = filepath.Dir(dir) {
			m.dirs = append(m.dirs, inode(dir))
		}
		if m.moved() {
			return nil, fmt.Errorf("%w: %s", ErrMoved, m.source)
		}
		masks = append(masks, m)
	}
	return masks, nil
}

func (m maskMount) moved() bool { return inode(m.source) != m.File }

// removeStub removes the empty file and the directories that the runtime creates on the host when a masked file
// disappears while the container starts.
func (m maskMount) removeStub() {
	info, err := os.Lstat(m.source)
	if err != nil || !isStub(info) || os.Remove(m.source) != nil {
		return
	}
	dir := filepath.Dir(m.source)
	for _, before := range m.dirs {
		// Only an empty directory can be removed.
		if inode(dir) == before || os.Remove(dir) != nil {
			return
		}
		dir = filepath.Dir(dir)
	}
}

// isStub tells the runtime's file from one that an editor has made and not yet filled.
func isStub(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	byRuntime := info.Mode()&0o100 != 0 || ok && stat.Uid == 0 && os.Getuid() != 0
	return byRuntime && (info.IsDir() || info.Mode().IsRegular() && info.Size() == 0)
}

// checkMasks fails with ErrMoved if a masked file moved while a container started, or failed to start.
func checkMasks(masks []maskMount) (err error) {
	for _, m := range masks {
		if m.moved() {
			m.removeStub()
			err = fmt.Errorf("%w: %s", ErrMoved, m.source)
		}
	}
	return err
}
