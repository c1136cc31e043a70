package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// windUpTimeout bounds the work that secures an agent's changes. It is done after an interruption too.
const windUpTimeout = 10 * time.Minute

// history is the run's record of the workspace's files.
type history struct {
	recorder *undo.Recorder
	copies   *volume.Maker
	leave    func()
	// allPrivate is set when no command of the run can write the real workspace.
	allPrivate bool
	// changed is set by a command, and cleared by the next snapshot.
	changed atomic.Bool

	mu sync.Mutex
	// pending is closed when the snapshots under way are taken. It is nil before the first.
	pending chan struct{}
}

func (r *Run) openHistory() error {
	store, err := snapshot.Open(appdir.OfWorkspace(r.options.StateDir, r.workspace.Root))
	if err != nil {
		return fmt.Errorf("cannot open the store of snapshots: %w", err)
	}
	h, limit := &r.history, r.options.Undo.Size
	h.recorder = &undo.Recorder{
		Store: store, Root: r.workspace.Root, Skip: r.fromRoot(r.root.space.Excluded()), Limit: max(limit, 0), Masked: r.maskedPaths,
		Record: func(event journal.Event) error { return r.journal.Append(journal.Root, event) },
	}
	h.recorder.Beside, h.leave = undo.Announce(r.options.StateDir, r.workspace.Root, r.id)
	h.copies = &volume.Maker{
		Runner: r.sandbox, Store: store, MaxBytes: limit, Plain: r.options.PlainCopies, Warn: func(text string) { r.warn(text) },
	}
	if limit < 0 {
		h.copies.MaxBytes = 1 << 50
	}
	return nil
}

func (r *Run) closeHistory() error {
	h := &r.history
	if h.recorder == nil {
		return nil
	}
	h.leave()
	return errors.Join(h.recorder.Close(), h.recorder.Store.Close())
}

func (r *Run) undoable() bool {
	return !r.options.Undo.Off && r.root.space.Kind() == mounts.Plain
}

// snapshotSoon takes a snapshot in the background, after those under way.
func (r *Run) snapshotSoon(at string) {
	if !r.undoable() {
		return
	}
	h, root, step, done := &r.history, r.root.space, r.root.steps, make(chan struct{})
	h.mu.Lock()
	defer h.mu.Unlock()
	earlier := h.pending
	h.pending = done
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		// A first snapshot can be long, and nothing has run yet, so it may be given up.
		ctx := context.Background()
		switch at {
		case journal.AtStart:
			ctx = r.working
		case journal.AtStep:
			root.pullStep(ctx)
		}
		if _, err := h.recorder.Mark(ctx, at, step); err != nil && ctx.Err() == nil {
			r.fail(fmt.Errorf("cannot take the snapshot that undo needs: %w; free some space, or use --no-undo", err))
		}
	}()
}

// snapshotsTaken returns a channel that is closed when no snapshot is under way.
func (r *Run) snapshotsTaken() <-chan struct{} {
	h := &r.history
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pending == nil {
		h.pending = make(chan struct{})
		close(h.pending)
	}
	return h.pending
}

func (r *Run) awaitSnapshots(ctx context.Context) error {
	select {
	case <-r.snapshotsTaken():
		return cmp.Or(context.Cause(ctx), r.Err())
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// recorded does the root's work on one task between two snapshots, and then brings its commits over.
func (r *Run) recorded(ctx context.Context, work func() error) error {
	defer r.flush()
	r.working = ctx
	if err := r.prepareSpace(ctx); err != nil {
		return r.sandboxFailed(ctx, err)
	}
	r.snapshotSoon(journal.AtStart)
	err := work()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windUpTimeout)
	defer cancel()
	before := r.Err()
	<-r.snapshotsTaken()
	root := r.root.space
	if pullErr := root.pullTurn(ctx); err == nil {
		err = pullErr
	} else if pullErr != nil {
		r.warn(pullErr.Error())
	}
	if r.history.recorder.Started() {
		r.snapshotSoon(journal.AtEnd)
		<-r.snapshotsTaken()
	}
	r.flush()
	if before == nil && err == nil {
		err = r.Err()
	}
	if root.copy != nil && root.mirror == nil {
		err = cmp.Or(err, r.keepReview(ctx))
	}
	r.root.returnCommits(ctx)
	return err
}

// prepareSpace gives the root its git directory and, for a review or an engine that cannot see the workspace, its copy.
func (r *Run) prepareSpace(ctx context.Context) error {
	root := r.root.space
	if root.copy != nil && root.mirror == nil {
		return nil
	}
	switch err := r.lendGit(ctx); {
	case err != nil:
		return err
	case root.mirror != nil:
		return root.push(ctx)
	case r.options.Review && !r.options.ReadOnly:
		return r.openReview(ctx)
	case r.blind():
		return r.openMirror(ctx)
	}
	return nil
}

func (r *Run) openReview(ctx context.Context) error {
	r.history.allPrivate = true
	base, err := r.root.space.freeze(ctx)
	tree := base
	// A resumed review goes on with the changes that it had.
	if r.resumed != nil && r.resumed.Kept != nil && err == nil {
		if base, err = snapshot.ParseHash(r.resumed.Kept.Base); err == nil {
			tree, err = snapshot.ParseHash(r.resumed.Kept.Tree)
		}
	}
	var private *space
	if err == nil {
		private, err = r.root.space.fork(ctx, "review", base, tree)
	}
	if err == nil {
		r.root.space = private
	}
	return err
}

func (r *Run) keepReview(ctx context.Context) error {
	tree, warning, err := r.root.space.collect(ctx, false)
	if err != nil {
		return sandboxError(err)
	}
	if warning != "" {
		r.warn(warning)
	}
	_, err = r.recordChanges(journal.Root, journal.FateKept, r.root.space.base, tree, nil)
	return err
}

// recordChanges records a private workspace's change set, and returns it.
func (r *Run) recordChanges(agent, fate string, base, tree snapshot.Hash, conflicts []string) ([]snapshot.Change, error) {
	store := r.history.recorder.Store
	changes, err := store.Diff(base, tree)
	if err = cmp.Or(err, store.Sync()); err != nil {
		return nil, err
	}
	event := undo.Describe(fate, base, tree, changes)
	if event.Conflicts = conflicts; fate != journal.FateMerged {
		event.Protected = r.protected()
	}
	r.record(agent, event)
	return changes, nil
}
