package fanout

import (
	"context"
	"maps"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// chooseBase finds the tree that private tasks start from, and that has the protected paths as they must stay. A
// resumed map has its own, unless that has been pruned. The caller calls leave when all tasks have landed.
func (m *Map) chooseBase(ctx context.Context) (base snapshot.Hash, leave func(), err error) {
	leave = func() {}
	protects := m.Plan.Check != nil && len(m.Plan.Check.Protect) > 0 ||
		slices.ContainsFunc(m.Plan.Rows, func(row journal.MapRow) bool { return len(row.Protect) > 0 })
	// Each worker has a copy of its own for read-only tasks.
	spreads := m.Supervisor.Executor.Fleet != nil && !m.Plan.shared()
	if !m.Plan.private() && !protects && !spreads {
		return base, leave, nil
	}
	if _, err := m.Supervisor.Executor.Checkpoints.Wait(ctx); err != nil {
		return base, leave, err
	}
	into := m.Root.Files.Durable()
	if base, err = snapshot.ParseHash(m.Plan.Base); err != nil || !into.Host.Store.Has(base) {
		base, err, m.Earlier = snapshot.Hash{}, nil, maps.Clone(m.Earlier)
		maps.DeleteFunc(m.Earlier, func(_ int, t *journal.MapTask) bool { return !t.Final })
	}
	switch {
	case m.Plan.hasBranches():
		base, leave, err = m.enterCheckout(ctx, base)
	case base == snapshot.Hash{}:
		base, err = into.Freeze(ctx)
	}
	m.Plan.Base = base.String()
	return base, leave, err
}

// enterCheckout moves the root agent to a checkout of the plan's commit, so that the tasks and their checks get a git
// directory without what the user has staged. base is zero, or that of a resumed map.
func (m *Map) enterCheckout(ctx context.Context, base snapshot.Hash) (_ snapshot.Hash, leave func(), err error) {
	options := workspace.CheckoutOptions{Commit: m.Plan.Commit, Base: base, Tree: base}
	checkout, err := m.Root.Files.Checkout(ctx, options)
	if err != nil {
		return base, nil, m.Supervisor.Life.SandboxFailed(ctx, err)
	}
	root, own := m.Root.Agent, m.Root.Agent.Workspace
	facts := &m.Supervisor.Prompts.Environment
	toBranch := facts.ToBranch
	root.Workspace, facts.ToBranch = checkout.Workspace, true
	return checkout.Base(), func() {
		root.Rest()
		root.Workspace, facts.ToBranch = own, toBranch
		checkout.Drop()
	}, nil
}

// takeOverEarlier gives each task what the resumed run has of it, or readies it to be done again.
func (m *Map) takeOverEarlier(ctx context.Context) (err error) {
	var now snapshot.Hash
	m.Earlier = maps.Clone(m.Earlier)
	for _, t := range m.tasks {
		earlier := m.Earlier[t.index]
		if earlier == nil {
			continue
		}
		if !m.redoes(earlier) {
			if base, err := snapshot.ParseHash(earlier.Base); err == nil {
				t.base = base
			}
			continue
		}
		if earlier.Status == journal.StatusConflict {
			// Tasks that conflict with one may well conflict with each other, so each is redone when its turn comes.
			again := *earlier
			again.Retried = false
			m.Earlier[t.index] = &again
			continue
		}
		delete(m.Earlier, t.index)
		if !m.Plan.private() || m.Plan.hasBranches() {
			continue
		}
		if now == (snapshot.Hash{}) {
			if now, err = m.Root.Files.Durable().Freeze(ctx); err != nil {
				return err
			}
		}
		t.base = now
	}
	return nil
}
