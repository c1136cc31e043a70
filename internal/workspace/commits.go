package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// ImportCommits brings what commands did in git into the user's repository. Commits that no ref moves to are kept under
// refs/nestbox/RUN/keepAs. before is called with the moves, and if it fails none is made. The notes are for the user,
// and can come with an error.
func (w *Workspace) ImportCommits(
	ctx context.Context, keepAs string, before func([]gitsync.Move) error,
) (notes []string, err error) {
	git := w.git
	if git == nil || w.Kind() == mounts.ReadOnly {
		return nil, nil
	}
	if err := git.pull(ctx); err != nil || !git.dir.Changed() {
		return nil, err
	}
	if notes, err = w.importBackup(ctx, keepAs, before); err != nil {
		return notes, err
	}
	options := w.importOptions(ctx, keepAs, before)
	options.KeepOnly = git.keepOnly
	err = w.retry(func() error {
		return w.readPack(ctx, func(stream io.Reader) error {
			_, more, err := git.dir.Import(ctx, stream, options)
			notes = append(notes, more...)
			return err
		})
	})
	return notes, err
}

func (w *Workspace) importOptions(
	ctx context.Context, keepAs string, before func([]gitsync.Move) error,
) gitsync.ImportOptions {
	under := path.Join("refs/nestbox", w.git.repo.run, keepAs)
	options := gitsync.ImportOptions{
		KeepUnder: under, Masked: w.Host.Masks.Paths(), MaxBytes: w.volumes.MaxBytes,
		Transact: w.Host.transactRefs(ctx, "import "+under, before),
	}
	if w.git.repo.remote || w.git.fetched {
		options.Missing = w.Host.unmergeable()
	}
	return options
}

// readPack gives read what a container prints of the git directory: its refs and its new objects.
func (w *Workspace) readPack(ctx context.Context, read func(stream io.Reader) error) error {
	// An import holds the directory's lock, which making the script needs.
	script := w.git.dir.PackScript()
	if w.git.onEngine != nil {
		script = w.git.dir.RemotePackScript()
	}
	stream, pack := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		// The script leaves nothing that has to be fetched.
		err := w.runGitOn(ctx, w.Host.Masks.Runner(w.volumes.Runner), w.GitMounts(), script, pack)
		_ = pack.CloseWithError(err)
		packed <- err
	}()
	err := read(stream)
	_ = stream.Close()
	if packErr := <-packed; err != nil && packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return gitLost(packErr)
	}
	return err
}

// runGit runs git, which obeys whatever the commands have configured. So the mounts must let it change nothing of the
// user's.
func (w *Workspace) runGit(ctx context.Context, mounts []container.Mount, script string, stdout io.Writer) error {
	return w.runGitOn(ctx, w.Runner(), mounts, script, stdout)
}

func (w *Workspace) runGitOn(
	ctx context.Context, runner container.Runner, mounts []container.Mount, script string, stdout io.Writer,
) error {
	stderr := truncate.New(1000)
	result, err := runner.Run(ctx, container.Spec{
		Script: script, Mounts: mounts, Dir: w.Host.Location.Root, Env: gitsync.Env(),
		Stdout: stdout, Stderr: stderr, Timeout: WindUpTimeout / 2,
	})
	if err == nil && result.ExitCode != 0 {
		return fmt.Errorf("git in the sandbox ended with code %d: %s",
			result.ExitCode, strings.TrimSpace(stderr.String()))
	}
	return err
}
