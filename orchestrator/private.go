package orchestrator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxPatch bounds the patch that goes to a subagent's caller.
const maxPatch = 8 << 20

// inPrivate does an agent's work in a private copy of a tree, and returns the tree that it leaves, even if it fails.
func (n *node) inPrivate(ctx context.Context, base snapshot.Hash, work func() error) (snapshot.Hash, error) {
	r := n.run
	defer n.rest()
	// There are only as many copies as agents at work.
	if err := n.slot.take(ctx, r.slots); err != nil {
		return base, err
	}
	private, err := n.space.fork(ctx, n.id, base, base)
	if err != nil {
		return base, r.sandboxFailed(ctx, err)
	}
	n.space = private
	defer private.release()
	if err = work(); errors.Is(r.Err(), ErrSandbox) {
		return base, cmp.Or(err, r.Err())
	}

	n.expect(0)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windUpTimeout)
	defer cancel()
	n.returnCommits(ctx)
	tree, warning, readErr := private.collect(ctx, true)
	if readErr != nil {
		return base, cmp.Or(err, readErr)
	}
	if warning != "" {
		r.record(n.id, &journal.Notice{Text: warning})
	}
	return tree, err
}

// settle merges a private agent's changes into a space if its work succeeded, and keeps them otherwise. It returns
// them, with the agent's failure or the merge's.
func (s *space) settle(ctx context.Context, agent string, base, tree snapshot.Hash, failure error) ([]snapshot.Change, error) {
	fate := journal.FateKept
	var conflicts []string
	if failure == nil {
		conflicts, failure = s.merge(ctx, base, tree)
	}
	if len(conflicts) > 0 {
		fate, failure = journal.FateConflict, kindError{fmt.Errorf("conflict in %s; nothing was merged", undo.List(conflicts)), ErrConflict}
	} else if failure == nil {
		fate = journal.FateMerged
	}
	changes, err := s.run.recordChanges(agent, fate, base, tree, conflicts)
	return changes, cmp.Or(failure, err)
}

// patchOf returns changes as a patch, or nothing if that is too large.
func (r *Run) patchOf(changes []snapshot.Change) []byte {
	var patch boundedBuffer
	if _, err := diff.WritePatch(&patch, r.history.recorder.Store, changes, nil); err != nil {
		return nil
	}
	return patch.buffer.Bytes()
}

type boundedBuffer struct{ buffer bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.buffer.Len()+len(p) > maxPatch {
		return 0, bytes.ErrTooLarge
	}
	return b.buffer.Write(p)
}
