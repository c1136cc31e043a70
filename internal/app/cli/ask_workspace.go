package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/orchestrator"
)

// useEmptyWorkspace gives `ask` an empty directory to work in where the current one holds too much to be a workspace.
// Many requests need no files. Call done when the run has ended.
func useEmptyWorkspace(options *orchestrator.Options, how *orchestrator.AskOptions) (done func(), err error) {
	if _, _, err := locate.Locate(options.Workspace); !errors.Is(err, locate.ErrTooWide) {
		return func() {}, nil
	}
	if how.Elsewhere, err = locate.Resolve(""); err != nil {
		return nil, usageError(err)
	}
	dir, err := os.MkdirTemp("", "nestbox-empty-")
	if err != nil {
		return nil, usageError(fmt.Errorf("cannot make an empty workspace: %w; set TMPDIR, or give -C", err))
	}
	options.Workspace = dir
	if !how.DryRun {
		say(fmt.Sprintf("the command gets an empty directory in place of %s, which holds all of your files; "+
			"-C names one to work in", how.Elsewhere))
	}
	return func() {
		if os.Remove(dir) != nil {
			say("the command's files are in " + dir)
		}
	}, nil
}
