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
// and reports whether it did. It leaves a fork alone, and a directory with changes that have not been imported. No
// command may be running.
func (d *Dir) Refresh() (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.forked || d.survivesInBackup() {
		return false, nil
	}
	if d.intact() {
		if d.changed() {
			return false, nil
		}
		if moved, err := d.userMoved(); !moved {
			return false, err
		}
	}
	if err := os.Chmod(d.path, 0o755); err != nil {
		return false, err
	}
	entries, err := os.ReadDir(d.path)
	for _, entry := range entries {
		// Prewarmed containers have a mount on modules, so it has to stay.
		if entry.Name() != "modules" || !entry.IsDir() || !d.repo.hasModules {
			err = errors.Join(err, Remove(filepath.Join(d.path, entry.Name())))
		}
	}
	if err == nil {
		err = d.fill()
	}
	return err == nil, err
}

func (d *Dir) userMoved() (bool, error) {
	r := d.repo
	now, _, err := r.readWithOperation(r.gitDir, r.common)
	if err != nil {
		return false, err
	}
	for _, s := range []state{now, d.base} {
		for ref := range s {
			if ref != indexRef && ref != conflictsRef && !strings.HasPrefix(ref, keptRefs) && now[ref] != d.base[ref] {
				return true, nil
			}
		}
	}
	index, err := r.readIndex()
	if err != nil || bytes.Equal(index.data, d.index.data) {
		return false, err
	}
	// `git status` rewrites the index without changing what is staged.
	g, err := r.session(context.Background())
	if err != nil {
		return false, err
	}
	defer g.close()
	before, err := g.copyIndex(d.index)
	if err != nil {
		return false, err
	}
	after, err := g.copyIndex(index)
	return err == nil && (before.tree != after.tree || before.conflicts != after.conflicts), err
}
