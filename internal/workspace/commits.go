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
	under := path.Join("refs/nestbox", git.repo.run, keepAs)
	options := gitsync.ImportOptions{
		KeepUnder: under, KeepOnly: git.keepOnly,
		Masked: w.Host.Masks.Paths(), MaxBytes: w.volumes.MaxBytes,
		Transact: w.Host.transactRefs(ctx, "import "+under, before),
	}
	if git.repo.remote {
		options.Missing = w.Host.unmergeable()
	}
	// Import holds the directory's lock, which making the script needs.
	script := git.dir.PackScript()
	if git.onEngine != nil {
		script = git.dir.RemotePackScript()
	}
	stream, pack := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := w.runGit(ctx, script, pack)
		_ = pack.CloseWithError(err)
		packed <- err
	}()
	_, notes, err = git.dir.Import(ctx, stream, options)
	_ = stream.Close()
	if packErr := <-packed; err != nil && packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		err = gitLost(packErr)
	}
	return notes, err
}

// runGit runs git, which obeys whatever the commands have configured, where it can change nothing of the user's.
func (w *Workspace) runGit(ctx context.Context, script string, stdout io.Writer) error {
	stderr := truncate.New(1000)
	result, err := w.Host.Masks.Runner(w.volumes.Runner).Run(ctx, container.Spec{
		Script: script, Mounts: w.GitMounts(), Dir: w.Host.Location.Root, Env: gitsync.Env(),
		Stdout: stdout, Stderr: stderr, Timeout: WindUpTimeout / 2,
	})
	if err == nil && result.ExitCode != 0 {
		return fmt.Errorf("git in the sandbox ended with code %d: %s",
			result.ExitCode, strings.TrimSpace(stderr.String()))
	}
	return err
}
