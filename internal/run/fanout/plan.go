package fanout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// Plan holds the tasks, and says how they run.
type Plan struct {
	journal.MapStart
	// Again has the tasks of a resumed map that ended in a conflict, unverified or lost done again.
	Again bool
}

// Validate returns an error, in the words of the flags, if the Plan cannot be carried out.
func (p *Plan) Validate() error {
	for i, text := range p.Tasks {
		if err := prompt.CheckTask(text); err != nil {
			return err
		}
		if err := p.check(i).Validate(); err != nil {
			return fmt.Errorf("task %d: %w", i+1, err)
		}
		if p.hasBranches() != (p.Row(i).Branch != "") {
			return fmt.Errorf("task %d: either all tasks have a branch, or none", i+1)
		}
	}
	switch {
	case p.ModelGateway && !p.Exec:
		return errors.New("--model-gateway is for tasks that are commands; add --exec")
	case p.private():
	case p.hasBranches():
		return errors.New("--branch needs a private copy for each task; leave out --shared and --read-only")
	case p.View == string(mounts.Plain) && p.Check != nil && p.Check.Attempts > 0:
		return errors.New("--attempts needs private copies; leave out --shared")
	case p.Retry && !p.Again:
		return errors.New("--retry is for tasks that conflict, and only private copies can; leave it out")
	}
	return nil
}

// CheckBranches fails unless the branches that are still to come can be made. It gives a new plan its commit.
func (m *Map) CheckBranches(ctx context.Context, location *locate.Workspace) (err error) {
	if !m.Plan.hasBranches() {
		return nil
	}
	var branches []gitsync.Branch
	for i, row := range m.Plan.Rows {
		if earlier := m.Earlier[i]; earlier == nil || !earlier.Final || m.redoes(earlier) {
			branches = append(branches, gitsync.Branch{Name: row.Branch, Tip: m.Tips[row.Branch]})
		}
	}
	m.Plan.Commit, err = workspace.CheckBranches(ctx, location, m.Plan.Commit, branches)
	return err
}

// Checked reports whether any task has a command that checks it.
func (p *Plan) Checked() bool {
	return p.Check != nil && p.Check.Until != "" ||
		slices.ContainsFunc(p.Rows, func(row journal.MapRow) bool { return row.Until != "" })
}

func (p *Plan) private() bool { return p.View == string(mounts.Private) }

func (p *Plan) shared() bool { return p.View == string(mounts.Plain) }

func (p *Plan) hasBranches() bool { return p.Row(0).Branch != "" }

// rechecks reports whether one task's changes can break another's check.
func (p *Plan) rechecks() bool {
	return p.Checked() && !p.hasBranches() && p.View != string(mounts.ReadOnly)
}

func (m *Map) redoes(earlier *journal.MapTask) bool {
	switch earlier.Status {
	case journal.StatusConflict, journal.StatusUnverified:
		return earlier.Final && m.Plan.Again
	case journal.StatusLost:
		return earlier.Final && (m.Plan.Again || m.RepeatLost)
	}
	return false
}

// check returns what one task's result must pass.
func (p *Plan) check(index int) verify.Check {
	check, row := verify.FromRecord(p.Check), p.Row(index)
	if row.Until != "" {
		check.Until = row.Until
	}
	if len(row.Protect) > 0 {
		check.Protect = row.Protect
	}
	return check
}
