package gitsync

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Refresh refills the directory in place if the user has moved refs or the index, or if a command has destroyed it,
// and reports whether it did. It leaves a fork alone, and a directory with changes that Import has not taken. No
// command may be running.
func (f *Dir) Refresh() (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.forked {
		return false, nil
	}
	if f.intact() {
		if f.changed() {
			return false, nil
		}
		if moved, err := f.userMoved(); !moved {
			return false, err
		}
	}
	if err := os.Chmod(f.dir, 0o755); err != nil {
		return false, err
	}
	entries, err := os.ReadDir(f.dir)
	for _, entry := range entries {
		// Waiting containers have a mount on this one.
		if entry.Name() != "modules" || !entry.IsDir() || !f.repo.hasModules {
			err = errors.Join(err, Remove(filepath.Join(f.dir, entry.Name())))
		}
	}
	if err == nil {
		err = f.fill()
	}
	return err == nil, err
}

func (f *Dir) userMoved() (bool, error) {
	r := f.repo
	now, _, err := r.readState(r.gitDir, r.common)
	if err != nil {
		return false, err
	}
	for _, s := range []state{now, f.base} {
		for ref := range s {
			if ref != indexRef && !strings.HasPrefix(ref, keptRefs) && now[ref] != f.base[ref] {
				return true, nil
			}
		}
	}
	index, err := r.readIndex()
	if err != nil || bytes.Equal(index.data, f.index.data) {
		return false, err
	}
	// `git status` rewrites the index without changing what is staged.
	g, err := r.session(context.Background())
	if err != nil {
		return false, err
	}
	defer g.close()
	before, err := g.stage(f.index)
	if err != nil {
		return false, err
	}
	after, err := g.stage(index)
	return err == nil && (before.tree != after.tree || before.conflicts != after.conflicts), err
}
