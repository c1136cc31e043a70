package gitsync

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// Fork makes dir a copy of the directory as it is now, without special files and the links that commands have made.
// Import on a fork moves nothing, as with KeepOnly.
func (d *Dir) Fork(dir string) (*Dir, error) {
	d.mu.Lock()
	fork := &Dir{repo: d.repo, path: dir, forked: true, boundary: d.boundary, excluded: d.excluded}
	d.mu.Unlock()
	if err := fork.create(func() error { return fork.copyFrom(d.path, "") }); err != nil {
		return nil, fmt.Errorf("cannot copy the sandbox's git directory: %w", err)
	}
	// If commands have destroyed the original, all that the fork comes to hold is new.
	fork.base, _, _ = d.repo.readWithOperation(dir, dir)
	fork.seen = fork.stamps()
	return fork, nil
}

// copyFrom fills the directory from source. earlier, unless empty, is a copy that no container could write, whose
// objects it shares.
func (d *Dir) copyFrom(source, earlier string) error {
	w := newWriter(d.path, d.repo.sandboxUser)
	left := int64(defaultMaxBytes)
	visit := func(name string, st safefs.Stamp) error {
		switch {
		case slices.Contains([]string{"modules", "objects", "lfs", "worktrees"}, name),
			strings.HasSuffix(name, ".lock"):
			return fs.SkipDir
		case st.IsDir():
			w.mkdir(name)
		case earlier != "" && IsObject(strings.TrimPrefix(name, "objects/")) && w.share(earlier, name):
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
	if d.repo.hasModules {
		w.mkdir("modules")
	}
	// Objects come last, so that a commit made meanwhile leaves no ref without them.
	err := walk(source, ".", visit)
	if err == nil && isDir(source, "objects") {
		w.mkdir("objects")
		err = walk(source, "objects", visit)
	}
	copyLFSObjects(w, filepath.Join(source, "lfs"), earlier)
	d.repo.user.linkHooks(w)
	return errors.Join(err, w.close())
}
