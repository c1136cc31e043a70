package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/workspace"
)

// The root agent of a run on workers has its workspace on the home. All that is fetched from there outlasts the worker,
// and the workspace is made anew from it on the next home.

// Again does work that is safe to repeat, in the root's workspace. If the worker fails it, the root moves as far as it
// has to, and does the work again. No agent may be at work.
func (r *Root) Again(ctx context.Context, work func() error) error {
	for repeats := 0; ; repeats++ {
		err := r.move(ctx)
		if err == nil {
			err = work()
		}
		if !errors.Is(err, container.ErrWorker) || repeats == maxRepeats || ctx.Err() != nil {
			return err
		}
	}
}

// move gives the root a workspace on the home, if its worker is lost.
func (r *Root) move(ctx context.Context) error {
	failure := fleet.FailureOf(r.Files.Site().Loss())
	if failure == nil {
		return nil
	}
	r.Agent.Services.StopAll()
	r.Agent.Rest()
	<-r.checkpoints.Idle()
	home, err := r.supervisor.Executor.Fleet.Home(ctx)
	if err != nil {
		return r.life.SandboxFailed(ctx, err)
	}
	unfetched, err := r.Files.MoveTo(ctx, home.Site)
	if err != nil {
		return r.life.SandboxFailed(ctx, err)
	}
	r.Agent.Workspace, r.needsStart = r.Files.Workspace(), true
	files := "the workspace is as it was"
	if unfetched {
		files = "what the latest commands changed in the workspace is gone unless it had been fetched"
	}
	r.moved = fmt.Sprintf("the worker %s was lost, and commands now run on another: %s, "+
		"/tmp and $HOME are as new, and services have stopped", failure.Worker, files)
	r.log.Record(journal.Root, &journal.AgentLost{Worker: failure.Worker, Why: failure.Why, Again: true})
	r.warn(r.moved)
	return nil
}

// Revive readies the root for a command, whatever has become of its worker. No agent may be at work.
func (r *Root) Revive(ctx context.Context) error {
	s := r.supervisor
	if s.Executor.Fleet == nil {
		return nil
	}
	return r.Again(ctx, func() error {
		if _, _, stale := s.Executor.shared.state(); !stale && !r.needsStart {
			return nil
		}
		if err := s.restart(ctx, func() error { return s.Executor.Restart(ctx, r.Agent) }); err != nil {
			return r.life.SandboxFailed(ctx, err)
		}
		r.needsStart = false
		return nil
	})
}

// takeMoved returns, once, what the model has to know of a move. r may be nil.
func (r *Root) takeMoved() (hints []string) {
	if r != nil && r.moved != "" {
		hints, r.moved = []string{r.moved}, ""
	}
	return hints
}

// AwaitWorker returns when there is a worker, or the run needs none, or ctx has ended.
func (r *Root) AwaitWorker(ctx context.Context) {
	if workers := r.supervisor.Executor.Fleet; workers != nil {
		// What needs the worker meets the error again.
		_, _ = workers.Home(ctx)
	}
}

// fetch brings to this machine what the root's commands have left on its worker, at the end of a piece of work. If the
// worker is lost, the root moves only if ending takes a container.
func (r *Root) fetch(ctx context.Context) error {
	if !r.Files.Site().OnWorker() {
		return nil
	}
	err := r.Files.Fetch(ctx)
	if !r.Files.Site().Lost() {
		// What needs the files meets the error again.
		return nil
	}
	if err != nil {
		err = SandboxError(fmt.Errorf("the last changes to the workspace could not be fetched: %w", err))
	} else if !r.Files.Workspace().HasNewCommits() {
		return nil
	}
	return errors.Join(err, r.Again(ctx, func() error { return nil }))
}

// Save makes the root's files outlast its worker, as End will. It does nothing in a run without workers. It is safe for
// concurrent use.
func (r *Root) Save(ctx context.Context) error {
	if !r.Files.Site().OnWorker() {
		return nil
	}
	r.saving.Lock()
	defer r.saving.Unlock()
	if sync := r.Files.Sync(); sync != nil {
		return r.saveSynced(ctx, sync)
	}
	if err := r.Files.Fetch(ctx); err != nil {
		return err
	}
	review := r.Files.Review()
	tree, err := review.Collect(ctx, func(string) {})
	if err == nil && tree != r.saved {
		if err = r.keep(changeSet{base: review.Base(), tree: tree, interim: true}); err == nil {
			r.saved = tree
		}
	}
	return err
}

func (r *Root) saveSynced(ctx context.Context, sync *workspace.Sync) error {
	err := sync.Fetch(ctx)
	r.recordAside(sync)
	switch {
	case err == nil:
		r.holdFetched()
	case !errors.Is(err, container.ErrWorker):
		// That keeps what cannot be merged, and says why.
		return cmp.Or(r.pull(ctx), r.Files.Fetch(ctx))
	}
	return err
}

// holdFetched lets a recovery move refs to the commits that have been fetched from a worker, since their files are in
// the user's directory. If it fails, the earlier record has them kept under refs/nestbox.
func (r *Root) holdFetched() {
	if w := r.Files.Workspace(); w.OnWorker() && w.HasNewCommits() {
		_ = r.pending.Hold(pending.CommitsOf(journal.Root), w.HeldCommits())
	}
}
