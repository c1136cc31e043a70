package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
)

// chooseBranch finds the branch that takes the root's work, if there is one. Such a run is a review in all else.
func (p *plan) chooseBranch(name string) (err error) {
	b, resumed := journal.Branch{Name: name}, p.from.resumed
	switch replayed := p.from.replayed; {
	case resumed != nil && resumed.Branch != nil:
		b = resumedBranch(resumed)
		if name != "" && name != b.Name {
			b.Name, b.Tip = name, ""
		}
	case resumed != nil && name != "":
		return fmt.Errorf("run %s did not start from HEAD for a --branch; leave that out, or start a new run",
			resumed.Start.Run)
	case replayed != nil && replayed.Branch != nil && name == "":
		b.Name = replayed.Branch.Name
	case name == "":
		return nil
	}
	if p.rights.ReadOnly {
		return errors.New("a read-only run has nothing to put on a branch; give --branch or --read-only, not both")
	}
	wanted := []gitsync.Branch{{Name: b.Name, Tip: b.Tip}}
	if b.Start, err = workspace.CheckBranches(context.Background(), p.location, b.Start, wanted); err != nil {
		return err
	}
	b.Commit = cmp.Or(b.Commit, b.Start)
	p.branch, p.rights.Review = &b, true
	return nil
}

// resumedBranch completes the record of a run that may have been killed before the end of its turn.
func resumedBranch(resumed *transcript.Run) journal.Branch {
	b := *resumed.Branch
	for _, turn := range resumed.Turns {
		b.Task = cmp.Or(truncate.Beginning(turn.Task), b.Task)
	}
	if resumed.Kept == nil {
		// Its files are gone, so the work goes on from what has reached the branch.
		b.Commit = b.Tip
	}
	return b
}
