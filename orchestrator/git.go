package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// lentGit is the real repository, and the directory that holds the run's own git directories.
type lentGit struct {
	repo    *gitsync.Repo
	dir     string
	release func() error
	tried   bool
	// objects is the copy of the real objects, for an engine that cannot see them.
	objects *volume.Archive
}

// lendGit gives the root a git directory of its own or, on a later turn, brings that up to date.
func (r *Run) lendGit(ctx context.Context) error {
	root := r.root.space
	if root.git != nil {
		_, err := root.git.Refresh()
		return errors.Join(err, root.git.Exclude(r.ignoredInGit()))
	}
	if r.git.tried || root.Kind() == mounts.ReadOnly && !r.blind() {
		return nil
	}
	r.git.tried = true
	repo, err := gitsync.Open(r.workspace)
	if repo != nil && repo.Recover() {
		r.warn("an earlier run was killed while it updated git, so the index may be behind the branch; " +
			"check `git status` before you commit, or take that run back with `nestbox undo --force RUN`")
	}
	if repo != nil {
		r.git.dir, r.git.release, err = appdir.RunDir(r.id, gitsync.Remove)
	}
	var folder *gitsync.Dir
	if repo != nil && err == nil {
		folder, err = repo.Export(filepath.Join(r.git.dir, "root"))
	}
	if folder != nil && err == nil {
		err = folder.Exclude(r.ignoredInGit())
	}
	if folder != nil && err == nil && r.blind() {
		err = r.sendObjects(ctx, folder)
	}
	switch {
	case err != nil && r.blind() && ctx.Err() != nil:
		r.git.tried = false
		return errors.Join(err, r.git.forget())
	case err != nil && r.blind():
		r.warn(fmt.Sprintf("the copy of the workspace has no git repository: %v", err))
	case err != nil:
		r.warn(fmt.Sprintf("git is read-only in the sandbox: %v", err))
	case folder != nil:
		r.git.repo, root.git = repo, folder
		root.Layout = r.withGit(root.Layout, folder)
	}
	return nil
}

// forget removes the run's git directories, so that lending can begin again.
func (g *lentGit) forget() error {
	release := g.release
	if g.release = nil; release == nil {
		return nil
	}
	return release()
}

func (r *Run) withGit(v *mounts.Layout, folder *gitsync.Dir) *mounts.Layout {
	var mounts []container.Mount
	for _, m := range folder.Mounts() {
		mounts = append(mounts, container.Mount{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly})
	}
	return v.WithGit(r.git.repo.Replaces(), mounts)
}

// returnCommits brings what the agent did in git over to the real repository. The files are the work itself, so a
// failure here is a warning.
func (n *node) returnCommits(ctx context.Context) {
	r, s := n.run, n.space
	if s.git == nil || s.Kind() == mounts.ReadOnly {
		return
	}
	if err := s.fetchGit(ctx); err != nil {
		r.record(n.id, &journal.Notice{Text: err.Error()})
		return
	}
	if !s.git.Changed() {
		return
	}
	options := gitsync.ImportOptions{
		KeepUnder: "refs/nestbox/" + r.id, KeepOnly: s.aside, Masked: r.maskedPaths(), MaxBytes: r.history.copies.MaxBytes,
		Before: func(moves []gitsync.Move) error {
			refs := &journal.Refs{}
			for _, move := range moves {
				refs.Moves = append(refs.Moves, journal.Move(move))
			}
			return r.journal.Append(n.id, refs)
		},
	}
	if r.blind() {
		options.Missing = r.unmergeable()
	}
	if n.depth > 0 {
		options.KeepUnder += "/agent-" + n.id
	}
	stream, w := io.Pipe()
	// Import holds the directory's lock, which the script needs.
	script, exported := s.git.PackScript(), make(chan error, 1)
	if s.gitCopy != nil {
		script = s.git.RemotePackScript()
	}
	go func() {
		err := n.exportGit(ctx, script, w)
		_ = w.CloseWithError(err)
		exported <- err
	}()
	_, notes, err := s.git.Import(ctx, stream, options)
	_ = stream.Close()
	if exportErr := <-exported; err != nil && exportErr != nil && !errors.Is(exportErr, io.ErrClosedPipe) {
		err = fmt.Errorf("cannot bring over what git did in the sandbox: %w", exportErr)
	}
	if err != nil {
		notes = append(notes, err.Error())
	}
	for _, note := range notes {
		r.record(n.id, &journal.Notice{Text: note})
	}
}

// exportGit runs git, which obeys whatever the commands have configured, where it can change nothing of the user's.
func (n *node) exportGit(ctx context.Context, script string, w io.Writer) error {
	r, said := n.run, truncate.New(1000)
	result, err := r.runMasked(ctx, container.Spec{
		Script: script, Mounts: n.space.GitMounts(), Dir: r.workspace.Root, Env: gitsync.Env(),
		Stdout: w, Stderr: said, Timeout: windUpTimeout / 2,
	})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("git in the sandbox ended with code %d: %s", result.ExitCode, strings.TrimSpace(said.String()))
	}
	return err
}
