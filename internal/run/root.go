package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Root is the agent on the host. Each piece of its work, such as a turn or a map, goes between Begin and End, which
// take the checkpoints and move files and commits between the user and the sandbox. What changes outside is the user's.
type Root struct {
	Agent *Agent
	Loop  *Loop
	Files *workspace.Root

	supervisor  *Supervisor
	runID       string
	pending     *pending.Dir
	checkpoints *undo.Checkpoints
	log         *journal.Writer
	life        Life
	rules       sync.Once
	// branch is nil unless the work goes on one.
	branch *rootBranch
	// edits is nil unless a display watches them.
	edits *editWatch
	// leftServices is set while services that have outlasted a piece of work may have written what no End has secured.
	leftServices bool

	// moved is what the model has yet to be told of a lost worker. needsStart is set until the start commands have run
	// on the new one.
	moved      string
	needsStart bool
	// saved is the tree of a review that Save last put on record. saving guards it.
	saving sync.Mutex
	saved  snapshot.Hash
}

// NewRoot returns the Root of a run. text, if not nil, gets the redacted text of its replies as it arrives.
func (s *Supervisor) NewRoot(runID string, a *Agent, m Model, files *workspace.Root, text func(delta string)) *Root {
	r := &Root{
		Agent: a, Loop: s.newLoop(a, m), Files: files, supervisor: s,
		runID: runID, pending: s.Pending, checkpoints: s.Executor.Checkpoints, log: s.Log, life: s.Life,
	}
	a.Workspace, s.root = files.Workspace(), r
	if s.Executor.Fleet != nil {
		r.Loop.Tool.root = r
	}
	r.Loop.Model.text, r.Loop.Model.beforeCall = text, r.checkpointStep
	return r
}

// Do does one piece of work between Begin and End.
func (r *Root) Do(ctx context.Context, work func() error) error {
	if err := r.Begin(ctx); err != nil {
		return err
	}
	if err := r.Revive(ctx); err != nil {
		return r.End(ctx, err)
	}
	return r.End(ctx, work())
}

// Prepare brings the agent's workspace up to date with the user's files and repository. Begin calls it.
func (r *Root) Prepare(ctx context.Context) error {
	// A git directory that is being refilled must not pass for the work of a service, for which it was held.
	r.pending.DropIfUnchanged(pending.CommitsOf(journal.Root))
	if err := r.Again(ctx, func() error { return r.Files.Prepare(ctx) }); err != nil {
		return r.life.SandboxFailed(ctx, err)
	}
	r.Agent.Workspace = r.Files.Workspace()
	return nil
}

// Begin starts a piece of work. Its first checkpoint is taken in the background, unless ctx ends first.
func (r *Root) Begin(ctx context.Context) error {
	if err := r.Prepare(ctx); err != nil {
		return err
	}
	if w := r.Agent.Workspace; w.Kind() != mounts.ReadOnly {
		r.rules.Do(func() { recordRules(r.log, w.Host) })
	}
	if r.branch != nil {
		if err := r.Again(ctx, func() error { return r.beginOnBranch(ctx) }); err != nil {
			return err
		}
	}
	if err := r.hold(); err != nil {
		return err
	}
	r.checkpoints.Begin(ctx, r.Loop.steps)
	r.beginEdits(ctx)
	return nil
}

func (r *Root) hold() error { return hold(r.pending, r.life, r.Agent, r.Files.Copy()) }

func (r *Root) checkpointStep() {
	if !r.checkpoints.Step(r.Loop.steps, r.pullStep) {
		return
	}
	if r.Files.Sync() == nil {
		// If this fails, so does the next command or End, and that is reported.
		_ = r.Save(r.life.Context())
	} else if r.checkpoints.Unprotected() && r.Files.Site().OnWorker() {
		r.pullStep(context.Background())
	}
	r.showEdits(r.life.Context(), false)
}

// pullStep brings back what a step has changed on a remote engine.
func (r *Root) pullStep(ctx context.Context) {
	sync := r.Files.Sync()
	if sync == nil {
		return
	}
	if sync.PullStep(ctx) {
		r.holdFetched()
	}
	r.recordAside(sync)
	// If the record keeps an older base, a recovery only meets changes that are already merged.
	_ = holdChanges(r.pending, r.Agent, r.Files.Copy())
}

// ReviewedCommit returns what the copy of a review has checked out, or "". The commit of a branch is the run's to move.
func (r *Root) ReviewedCommit() string {
	if r.Files.Review() == nil || r.branch != nil {
		return ""
	}
	return r.Files.Review().Head()
}

// End secures the changes of a piece of work that ended with err, even if ctx has ended. It returns err, or else what
// went wrong meanwhile.
func (r *Root) End(ctx context.Context, err error) error {
	ctx, cancel := windUp(ctx)
	defer cancel()
	wasAlive := r.life.Err() == nil
	<-r.checkpoints.Idle()
	pullErr := cmp.Or(r.fetch(ctx), r.pull(ctx))
	if err != nil && pullErr != nil {
		r.warn(pullErr.Error())
	}
	err = cmp.Or(err, pullErr)
	if r.checkpoints.End(r.Loop.steps) {
		r.showEdits(ctx, true)
		<-r.checkpoints.Idle()
	}
	if wasAlive {
		err = cmp.Or(err, r.life.Err())
	}
	if r.branch != nil {
		err = r.endOnBranch(ctx, err)
	} else {
		err = r.keepReview(ctx, err)
		// While the files are stuck on a remote engine, the commits wait with them, so that both can still come over.
		if r.Files.Sync() == nil || !r.pending.Holds(pending.ChangesOf(journal.Root)) {
			_, lost := secureCommits(ctx, r.log, r.pending, r.Agent)
			err = cmp.Or(err, lost)
		}
	}
	r.leftServices = len(r.Agent.Services.Running()) > 0
	if r.leftServices {
		err = cmp.Or(err, r.hold())
	}
	return err
}

// StopServices ends those that have outlasted the last piece of work. What they have written since is the run's too.
func (r *Root) StopServices(ctx context.Context) error {
	defer r.Agent.Services.StopAll()
	if !r.leftServices {
		return nil
	}
	return r.Do(ctx, func() error {
		r.Agent.Services.StopAll()
		return nil
	})
}

// pull brings the changes back from a remote engine. If it cannot, it keeps them for `nestbox apply` and ends the run,
// since another turn would overwrite them in the copy.
func (r *Root) pull(ctx context.Context) error {
	sync := r.Files.Sync()
	if sync == nil {
		return nil
	}
	base, tree, err := sync.Pull(ctx)
	r.recordAside(sync)
	conflicts := conflictsOf(err)
	switch {
	case err == nil:
		r.pending.Drop(pending.ChangesOf(journal.Root))
		return nil
	case len(conflicts) > 0:
		err = WithKind(ErrConflict, fmt.Errorf("the run's changes conflict with yours in %s, so they are kept aside; "+
			"`nestbox diff %s` prints them, and `nestbox apply %[2]s` merges them once yours are out of the way",
			truncate.List(conflicts), r.runID))
	case tree == base:
		err = diskOrSandbox(fmt.Errorf("cannot fetch the last changes to the engine's copy of the workspace: %w", err))
	default:
		err = fmt.Errorf("cannot write the run's changes to the workspace: %w; they are kept for `nestbox apply %s`",
			err, r.runID)
	}
	if tree != base {
		err = cmp.Or(r.keep(changeSet{base: base, tree: tree, conflicts: conflicts}), err)
	}
	r.life.Fail(err)
	return err
}

// recordAside ends the run if it fails, since another turn would overwrite those files in the copy.
func (r *Root) recordAside(from *workspace.Sync) {
	if err := recordAside(r.log, r.Files.Durable().Host, journal.Root, from.TakeAside()); err != nil {
		r.life.Fail(err)
	}
}

// keepReview records the changes of a review so far. It returns workErr, or else what went wrong.
func (r *Root) keepReview(ctx context.Context, workErr error) error {
	review := r.Files.Review()
	if review == nil {
		return workErr
	}
	tree, err := review.Collect(ctx, r.warn)
	if err != nil {
		err = r.salvageReview(ctx, err)
	} else {
		err = r.keep(changeSet{base: review.Base(), tree: tree})
	}
	if r.edits != nil {
		r.edits.reviewed = tree
	}
	if workErr != nil && err != nil {
		r.warn(err.Error())
	}
	return cmp.Or(workErr, err)
}

// salvageReview keeps what it can of a review that could not be read, and returns why that was.
func (r *Root) salvageReview(ctx context.Context, why error) error {
	review := r.Files.Review()
	if tree := review.Salvage(ctx, why, r.warn); tree != review.Base() {
		why = errors.Join(why, r.keep(changeSet{base: review.Base(), tree: tree}))
	}
	return diskOrSandbox(why)
}

func (r *Root) keep(set changeSet) error {
	set.agent, set.fate = journal.Root, journal.FateKept
	if _, err := recordChanges(r.log, r.Agent.Workspace.Host, set); err != nil {
		return err
	}
	r.pending.Drop(pending.ChangesOf(journal.Root))
	return nil
}

func (r *Root) warn(text string) { r.log.Notice(journal.Root, text) }
