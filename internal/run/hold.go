package run

import (
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/workspace"
)

// hold makes what an agent's commands write in its git directory, and in its copy if it has one, outlast the run. It
// comes before the first of those commands. Without it none may run, so a failure ends the run.
func hold(in *pending.Dir, life Life, a *Agent, files *workspace.Copy) error {
	// Nothing is fetched from a task's worker before the task ends.
	if a.Parent != nil && a.Workspace.OnWorker() {
		return nil
	}
	err := errors.Join(holdChanges(in, a, files), holdCommits(in, a))
	if err != nil {
		life.Fail(err)
	}
	return err
}

func holdChanges(in *pending.Dir, a *Agent, files *workspace.Copy) error {
	record, err := files.HeldChanges()
	if err != nil {
		return fmt.Errorf("%w; free some space, or set NESTBOX_STATE_DIR", err)
	}
	return in.Hold(pending.ChangesOf(a.ID), record)
}

func holdCommits(in *pending.Dir, a *Agent) error {
	return in.Hold(pending.CommitsOf(a.ID), a.Workspace.HeldCommits())
}

// Secured gives up the copy of a private attempt, once the journal names its Tree. Land calls it.
func (s *Supervisor) Secured(attempt Attempt) {
	if attempt.copy != nil {
		s.Pending.Drop(pending.ChangesOf(attempt.Worker))
		attempt.copy.Discard()
	}
}

// ReportWaiting tells the user of the work that a run leaves in its sandbox. waiting may be nil. It returns an error
// if those are the root's own changes, or if the journal cannot take the notice.
func ReportWaiting(log *journal.Writer, waiting *pending.Waiting) error {
	if waiting == nil {
		return nil
	}
	text := waiting.String()
	if waiting.Has(pending.ChangesOf(journal.Root)) || log.Append(journal.Root, &journal.Notice{Text: text}) != nil {
		return errors.New(text)
	}
	return nil
}
