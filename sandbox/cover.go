package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/container/wiring"
)

// cover is a Mount with Covers.
type cover struct {
	protocol.Cover
	// source is the covered file's path on the host, and root that of the Bind that holds it.
	source, root string
	// directories are the inodes of the directories between the two before the container started, innermost first.
	folders []uint64
}

func inode(path string) uint64 {
	if info, err := os.Lstat(path); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return stat.Ino
		}
	}
	return 0
}

// findCovers fails with wiring.ErrMoved unless every covered file is in its place.
func findCovers(mounts []Mount) ([]cover, error) {
	var covers []cover
	for _, m := range mounts {
		if m.Covers == (wiring.Inodes{}) {
			continue
		}
		var bind Mount
		for _, outer := range mounts {
			if outer.Kind == Bind && strings.HasPrefix(m.Target, outer.Target+"/") && len(outer.Target) > len(bind.Target) {
				bind = outer
			}
		}
		if bind.Target == "" {
			return nil, fmt.Errorf("the mount at %s has Covers, but lies in no Bind", m.Target)
		}
		c := cover{source: bind.Source + m.Target[len(bind.Target):], root: bind.Source, Cover: protocol.Cover{
			Path: m.Target, File: m.Covers.File, Folder: m.Covers.Folder, Root: bind.Target, RootInode: inode(bind.Source),
		}}
		for dir := filepath.Dir(c.source); len(dir) > len(c.root); dir = filepath.Dir(dir) {
			c.folders = append(c.folders, inode(dir))
		}
		if c.moved() {
			return nil, fmt.Errorf("%w: %s", wiring.ErrMoved, c.source)
		}
		covers = append(covers, c)
	}
	return covers, nil
}

func (c cover) moved() bool { return inode(c.source) != c.File }

// removeStub takes away the empty file and the directories that the runtime makes on the host when a covered file goes
// away while the container starts.
func (c cover) removeStub() {
	info, err := os.Lstat(c.source)
	if err != nil || !isStub(info) || os.Remove(c.source) != nil {
		return
	}
	dir := filepath.Dir(c.source)
	for _, before := range c.folders {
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

// checkCovers is called when a container has started, or failed to.
func checkCovers(covers []cover) (err error) {
	for _, c := range covers {
		if c.moved() {
			c.removeStub()
			err = fmt.Errorf("%w: %s", wiring.ErrMoved, c.source)
		}
	}
	return err
}
