package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// mirror belongs to the root's space where the engine cannot see the workspace. That space is a copy, and its base
// is the last tree that has crossed, in either direction.
type mirror struct {
	// host is the real workspace. No container gets its mounts.
	host *space
	// held is the base with the changes that stay in the copy.
	held snapshot.Hash
	// heavy is set once the copy's changes are too large to be read at every step.
	heavy bool
	said  []string
}

// blind reports whether the engine cannot see the host's files.
func (r *Run) blind() bool { return r.sandbox.Info().Remote != "" }

// noteSight fits the root's view to an engine that cannot see the workspace.
func (r *Run) noteSight() error {
	if !r.blind() {
		return nil
	}
	root, why := r.root.space, r.sandbox.Info().Remote
	if err := root.CheckRemote(why); err != nil {
		return optionsError(err)
	}
	root.Layout = root.Remote()
	r.warn(fmt.Sprintf("the engine cannot see the workspace (%s), so commands work on a copy", why))
	return nil
}

// lasting returns the space in which changes are safe from the end of the run: for a mirror, the real workspace.
func (s *space) lasting() *space {
	if s.mirror != nil {
		return s.mirror.host
	}
	return s
}

// openMirror puts a copy in the place of the root's space.
func (r *Run) openMirror(ctx context.Context) error {
	host := r.root.space
	s := &space{Layout: host.Layout, run: r, git: host.git, mirror: &mirror{host: host, held: snapshot.Empty()}}
	base, _, err := s.usersChanges(ctx)
	if err == nil && s.git != nil {
		err = s.sendGit(ctx, "root")
	}
	tree := base
	if err == nil {
		tree, err = r.withMountPoints(base, s.OnWorkspace())
	}
	if err == nil {
		s.copy, err = r.history.copies.New(ctx, tree)
	}
	if err != nil {
		return err
	}
	if leftOut := r.history.recorder.LeftOut(); len(leftOut) > 0 {
		r.warn("commands do not get these, and what they write there does not come back: " + undo.List(leftOut))
	}
	s.Layout, s.base, s.mirror.held = s.Synced(s.copy.Mount), base, base
	r.root.space = s
	return nil
}

// usersChanges returns what the copy should hold now, and the changes that make it so.
func (s *space) usersChanges(ctx context.Context) (snapshot.Hash, []snapshot.Change, error) {
	store := s.run.history.recorder.Store
	tree, err := s.mirror.host.freeze(ctx)
	if err != nil {
		return tree, nil, err
	}
	changes, err := store.Diff(s.mirror.held, tree)
	if err != nil {
		return tree, nil, err
	}
	// A file that the base has and the copy lacks would count as deleted by a command.
	var tooLarge []string
	for i, c := range changes {
		if c.After.Kind == snapshot.File && !store.Has(c.After.Hash) {
			tooLarge, changes[i].After = append(tooLarge, c.Path), snapshot.Entry{}
		}
	}
	if len(tooLarge) > 0 {
		s.warnOnce("these are over --snapshot-size, so commands do not get them: " + undo.List(tooLarge))
		tree, err = store.Edit(s.mirror.held, changes)
	}
	return tree, changes, err
}

// push brings what the user has done since the last turn to the copy.
func (s *space) push(ctx context.Context) error {
	tree, changes, err := s.usersChanges(ctx)
	if err == nil && len(changes) > 0 {
		// Half of it would later pass for the work of a command.
		err = s.copy.Write(context.WithoutCancel(ctx), changes)
	}
	if err != nil {
		return fmt.Errorf("cannot bring your changes to the engine's copy of the workspace: %w", err)
	}
	s.base, s.mirror.held = tree, tree
	if s.git == nil {
		return nil
	}
	return errors.Join(s.run.sendObjects(ctx, s.git), s.gitCopy.Push(context.WithoutCancel(ctx)))
}

// pull merges the copy's changes into the real workspace: all of them, or with conflicts none. The tree is the
// base unless the copy was read and its changes were not merged.
func (s *space) pull(ctx context.Context) (tree snapshot.Hash, conflicts []string, err error) {
	held, warning, err := s.collect(ctx, false)
	if err == nil {
		s.warnOnce(warning)
		tree, err = s.withoutProtected(held)
	}
	if err != nil {
		return s.base, nil, err
	}
	if conflicts, err = s.mirror.host.merge(ctx, s.base, tree); err == nil && len(conflicts) == 0 {
		s.base, s.mirror.held = tree, held
	}
	return tree, conflicts, err
}

// withoutProtected takes back the changes that a mount would have refused, so that they do not hold up the others.
func (s *space) withoutProtected(tree snapshot.Hash) (snapshot.Hash, error) {
	store := s.run.history.recorder.Store
	changes, err := store.Diff(s.base, tree)
	refused := snapshot.Refused(changes, snapshot.ApplyOptions{Protected: s.run.protected()})
	if err != nil || len(refused) == 0 {
		return tree, err
	}
	slices.Sort(refused)
	s.warnOnce("these are masked or protected, or hold what is, so their changes do not come back: " + undo.List(refused))
	return store.Edit(s.base, slices.DeleteFunc(changes, func(c snapshot.Change) bool {
		_, found := slices.BinarySearch(refused, c.Path)
		return found
	}))
}

func (s *space) warnOnce(text string) {
	if text != "" && !slices.Contains(s.mirror.said, text) {
		s.mirror.said = append(s.mirror.said, text)
		s.run.warn(text)
	}
}

// pullStep brings a step's changes back for its snapshot. The end of the turn tries again, and reports any trouble.
func (s *space) pullStep(ctx context.Context) {
	if s.mirror == nil || s.mirror.heavy {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, windUpTimeout)
	defer cancel()
	_, _, err := s.pull(ctx)
	if s.mirror.heavy = err != nil || s.copy.Heavy(); s.mirror.heavy {
		s.warnOnce("the copy's changes are too large or too busy to fetch at each step; from now on they come back " +
			"when a turn ends, and `nestbox undo --to` counts them to its last step")
	}
}

// pullTurn brings a turn's changes back, or keeps them for `nestbox apply`. It then ends the run, since another turn
// would overwrite them in the copy.
func (s *space) pullTurn(ctx context.Context) error {
	if s.mirror == nil || s.Kind() == mounts.ReadOnly {
		return nil
	}
	r, fate := s.run, journal.FateKept
	tree, conflicts, err := s.pull(ctx)
	switch {
	case len(conflicts) > 0:
		fate, err = journal.FateConflict, kindError{fmt.Errorf("the run's changes conflict with yours in %s, so they are kept aside; "+
			"`nestbox diff %s` prints them, and `nestbox apply %[2]s` merges them once yours are out of the way",
			undo.List(conflicts), r.id), ErrConflict}
	case err == nil:
		return nil
	case tree == s.base:
		err = sandboxError(fmt.Errorf("the last changes to the engine's copy of the workspace are lost: %w", err))
	default:
		err = fmt.Errorf("cannot write the run's changes to the workspace: %w; they are kept for `nestbox apply %s`", err, r.id)
	}
	if tree != s.base {
		_, keepErr := r.recordChanges(journal.Root, fate, s.base, tree, conflicts)
		err = cmp.Or(keepErr, err)
	}
	s.aside = true
	r.fail(err)
	return err
}
