package gitsync

import (
	"errors"
	"fmt"
	"maps"
	"os"
)

func (d *Dir) backupPath() string { return d.path + ".backup" }

// BackUp copies the directory if its refs or its index have changed, so that what commands have done in it survives one
// that destroys it. Otherwise it only looks at a few stamps. The next Import removes the copy.
func (d *Dir) BackUp() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	stamps := d.stamps()
	if maps.Equal(stamps, d.seen) || maps.Equal(stamps, d.backedUp) || !d.intact() {
		return nil
	}
	d.backedUp = stamps
	next := &Dir{repo: d.repo, path: d.backupPath() + "-next"}
	err := next.create(func() error { return next.copyFrom(d.path, d.backupPath()) })
	// Another command may have begun to destroy the directory meanwhile.
	if err == nil && d.intact() && next.intact() {
		if err = Remove(d.backupPath()); err == nil {
			err = os.Rename(next.path, d.backupPath())
		}
	}
	if err = errors.Join(err, Remove(next.path)); err != nil {
		return fmt.Errorf("cannot back up the sandbox's commits, so `rm -rf .git` would lose them: %w", err)
	}
	return nil
}

// Backup returns what BackUp has saved of a directory that a command has destroyed since, or nil. Import it first, with
// KeepOnly.
func (d *Dir) Backup() *Dir {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.survivesInBackup() {
		return nil
	}
	return &Dir{
		repo: d.repo, path: d.backupPath(), forked: d.forked, base: maps.Clone(d.base), index: d.index,
		boundary: d.boundary,
	}
}

func (d *Dir) survivesInBackup() bool { return !d.intact() && isDir(d.backupPath(), ".") }
