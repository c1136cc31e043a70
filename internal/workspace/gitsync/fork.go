package gitsync

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// Fork makes dir a copy of the directory as it is now, without links and special files. Import on a fork moves
// nothing, as with KeepOnly.
func (f *Dir) Fork(dir string) (*Dir, error) {
	f.mu.Lock()
	fork := &Dir{repo: f.repo, dir: dir, forked: true, borrowed: f.borrowed, excluded: f.excluded}
	f.mu.Unlock()
	if err := fork.create(func() error { return fork.copyFrom(f.dir) }); err != nil {
		return nil, fmt.Errorf("cannot copy the sandbox's git directory: %w", err)
	}
	// If commands have destroyed the original, all that the fork comes to hold is new.
	fork.base, _, _ = f.repo.readState(dir, dir)
	fork.seen = fork.stamps()
	return fork, nil
}

func (f *Dir) copyFrom(source string) error {
	w := newWriter(f.dir, f.repo.guest)
	left := int64(defaultMaxBytes)
	visit := func(name string, stat *unix.Stat_t) error {
		switch {
		case name == "modules" || name == "objects" || name == "worktrees" || strings.HasSuffix(name, ".lock"):
			return fs.SkipDir
		case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
			w.folder(name)
		default:
			c, err := readContent(source, name, min(left, maxLargeFile))
			if err != nil {
				return err
			}
			left -= int64(len(c.data))
			w.file(name, c)
		}
		return w.err
	}
	if f.repo.hasModules {
		w.folder("modules")
	}
	// Objects come last, so that a commit made meanwhile leaves no ref without them.
	err := walk(source, ".", visit)
	if err == nil && isFolder(source, "objects") {
		w.folder("objects")
		err = walk(source, "objects", visit)
	}
	return errors.Join(err, w.close())
}
