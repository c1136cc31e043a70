package undo

import (
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Edits are changes to files, with what it takes to show them.
type Edits struct {
	Changes []snapshot.Change
	// trees are those that they lead from and to. snapshots say which files are secret.
	trees     []snapshot.Hash
	snapshots []*journal.Snapshot
}

// EditsBetween returns the changes from one tree of a copy to another. A copy holds no secret.
func EditsBetween(store *snapshot.Store, from, to snapshot.Hash) (Edits, error) {
	changes, err := store.Diff(from, to)
	return Edits{Changes: changes, trees: []snapshot.Hash{from, to}}, err
}

// Files returns the changed files with their texts, which go through redact. It only counts the ignored ones.
func (e Edits) Files(host *workspace.Host, redact func(string) string) (files []diff.File, ignored int, err error) {
	hide := (&Record{store: host.Store, snapshots: e.snapshots}).secretsIn(e.Changes)
	changes, folded := diff.Fold(e.Changes, diff.IgnoredIn(host.Store, host.Rules(), e.trees...), true)
	files, err = diff.Describe(host.Store, changes, hide, redact)
	return files, folded.Count, err
}

// lastEdits returns what the run has changed between its last two snapshots.
func (r *Recorder) lastEdits() Edits {
	from, to := r.recent[0], r.recent[1]
	if from == nil || to.At == journal.AtStart {
		return Edits{}
	}
	// They are only for a display.
	_, _, byRun, _ := (&Record{store: r.Store}).changesBetween(from, to, false)
	return Edits{byRun, []snapshot.Hash{hashOf(from.Tree), hashOf(to.Tree)}, []*journal.Snapshot{from, to}}
}

// Then calls do when the snapshots now under way are taken, with what the run has changed between the last two. Until
// it returns, the Checkpoints are not idle.
func (c *Checkpoints) Then(do func(Edits)) { c.after(func() { do(c.recorder.lastEdits()) }) }
