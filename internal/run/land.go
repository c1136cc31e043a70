package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/txn"
)

// Land merges a private attempt's changes into a workspace if the attempt succeeded. Otherwise, or if they conflict, it
// keeps them for `nestbox apply`. It returns the attempt with its Changes, and with the merge's error if it had none.
func (s *Supervisor) Land(ctx context.Context, into *workspace.Workspace, attempt Attempt) Attempt {
	if attempt.Base == (snapshot.Hash{}) {
		return attempt
	}
	var aside []snapshot.Change
	if attempt.Err == nil {
		aside, attempt.Err = into.Merge(ctx, attempt.Base, attempt.Tree)
		if conflictsOf(attempt.Err) != nil {
			attempt.Err = WithKind(ErrConflict, attempt.Err)
		} else if _, unfinished := errors.AsType[*txn.UnfinishedError](attempt.Err); unfinished {
			attempt.Err = fmt.Errorf("%w; nothing is lost, and `nestbox apply --agent %s` finishes the merge",
				attempt.Err, attempt.Agent)
		}
	}
	fate := journal.FateMerged
	if attempt.Err != nil {
		fate = journal.FateKept
	}
	return s.record(into.Host, attempt, changeSet{fate: fate, conflicts: conflictsOf(attempt.Err)}, aside)
}

// Keep records a private attempt's changes for `nestbox apply`, however it ended. It returns the attempt with its
// Changes.
func (s *Supervisor) Keep(from *workspace.Workspace, attempt Attempt) Attempt {
	if attempt.Base == (snapshot.Hash{}) {
		return attempt
	}
	return s.record(from.Host, attempt, changeSet{fate: journal.FateKept}, nil)
}

// record puts what became of an attempt's changes on record, after which its copy may go. It returns the attempt with
// its Changes, and with the record's error if it had none.
func (s *Supervisor) record(host *workspace.Host, attempt Attempt, set changeSet, aside []snapshot.Change) Attempt {
	set.agent, set.base, set.tree = attempt.Agent, attempt.Base, attempt.Tree
	changes, err := recordChanges(s.Log, host, set)
	asideErr := recordAside(s.Log, host, attempt.Agent, aside)
	if err == nil {
		s.Secured(attempt)
	}
	attempt.Changes, attempt.Err = changes, cmp.Or(attempt.Err, err, asideErr)
	return attempt
}

func conflictsOf(err error) []string {
	if conflict, ok := errors.AsType[*workspace.ConflictError](err); ok {
		return conflict.Paths
	}
	return nil
}

// changeSet is what an agent did in a copy of the workspace.
type changeSet struct {
	agent      string
	base, tree snapshot.Hash
	// fate is journal.FateMerged, FateKept, or FateBranched with a branch. With conflicts it becomes FateConflict.
	fate, branch string
	conflicts    []string
	// interim is as in journal.Changes.
	interim bool
}

// KeepChanges records an agent's changes from base to tree as kept for `nestbox apply`, and returns them.
func KeepChanges(
	log *journal.Writer, host *workspace.Host, agent string, base, tree snapshot.Hash,
) ([]snapshot.Change, error) {
	return recordChanges(log, host, changeSet{agent: agent, fate: journal.FateKept, base: base, tree: tree})
}

// recordChanges puts a change set on record, and returns its changes. Those of a branch lack the ignored files.
func recordChanges(log *journal.Writer, host *workspace.Host, set changeSet) ([]snapshot.Change, error) {
	changes, err := host.Store.Diff(set.base, set.tree)
	if err != nil {
		return nil, err
	}
	if set.fate == journal.FateBranched {
		changes = diff.IgnoredIn(host.Store, host.Rules(), set.base, set.tree).Others(changes)
	}
	// The trees are on disk before the record that names them.
	if err := host.Store.Sync(); err != nil {
		return nil, err
	}
	event := undo.Describe(set.fate, set.base, set.tree, changes)
	event.Branch, event.Interim = set.branch, set.interim
	if set.fate != journal.FateMerged {
		event.Protected = host.Protected()
	}
	if len(set.conflicts) > 0 {
		event.Fate, event.Conflicts = journal.FateConflict, set.conflicts
	}
	return changes, log.Append(set.agent, event)
}

// recordAside puts on record the versions of ignored files that a merge has set aside, if there are any.
func recordAside(log *journal.Writer, host *workspace.Host, agent string, aside []snapshot.Change) error {
	if len(aside) == 0 {
		return nil
	}
	event, err := undo.DescribeAside(host.Store, aside)
	if err == nil {
		event.Protected = host.Protected()
		log.Record(agent, event)
	}
	return err
}

// recordRules puts the run's ignore rules on record.
func recordRules(log *journal.Writer, host *workspace.Host) {
	tree, err := workspace.StoreRules(host.Store, host.Rules())
	// If the store cannot be written, what needs it more will say so.
	if err == nil && host.Store.Sync() == nil {
		log.Record(journal.Root, &journal.IgnoreRules{Tree: tree.String()})
	}
}

// secureCommits imports an agent's commits, and reports whether it could. If not they stay held, so that a failure is
// only a warning. It is an error where they are only on a worker, which cannot hold them.
func secureCommits(ctx context.Context, log *journal.Writer, held *pending.Dir, a *Agent) (secured bool, lost error) {
	err := ImportCommits(ctx, log, a.ID, a.Workspace)
	if err == nil {
		held.Drop(pending.CommitsOf(a.ID))
		return true, nil
	}
	// If this fails too, the earlier record stays, and a later import finds the moves that were made.
	_ = held.Hold(pending.CommitsOf(a.ID), a.Workspace.HeldCommits())
	if a.Workspace.GitIsOnlyOnWorker() {
		return false, err
	}
	log.Notice(a.ID, err.Error())
	return false, nil
}

// ImportCommits brings what an agent did in git into the user's repository.
func ImportCommits(ctx context.Context, log *journal.Writer, agent string, w *workspace.Workspace) error {
	var keepAs string
	if agent != journal.Root {
		keepAs = "agent-" + agent
	}
	notes, err := w.ImportCommits(ctx, keepAs, func(moves []gitsync.Move) error {
		return log.Append(agent, undo.DescribeMoves(moves))
	})
	log.Notice(agent, notes...)
	return err
}

// windUp returns the context for securing an agent's changes, which is done after an interruption too.
func windUp(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), workspace.WindUpTimeout)
}
