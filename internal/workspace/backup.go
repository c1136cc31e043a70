package workspace

import (
	"context"

	"github.com/nestbox/nestbox/internal/workspace/gitsync"
)

// BackUpCommits saves what commands have done in git from a later one that destroys their git directory. On a remote
// engine it does nothing, since it would take a container after every command.
func (w *Workspace) BackUpCommits() error {
	if w.git == nil || w.git.repo.remote {
		return nil
	}
	return w.git.dir.BackUp()
}

// importBackup keeps the commits that BackUpCommits has saved, if the git directory has been destroyed since.
func (w *Workspace) importBackup(
	ctx context.Context, keepAs string, before func([]gitsync.Move) error,
) (notes []string, err error) {
	dir := w.git.dir.Backup()
	if dir == nil {
		return nil, nil
	}
	git := &gitDir{repo: w.git.repo, dir: dir, keepOnly: true}
	saved := &Workspace{Layout: git.mountIn(w.Layout), Host: w.Host, Site: w.Site, git: git}
	return saved.ImportCommits(ctx, keepAs, before)
}
