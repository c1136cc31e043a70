package fanout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// recheck runs, on the tree that the map leaves, the checks that have only passed on an earlier one. A task whose check
// fails there becomes unverified, though its changes stay.
func (m *Map) recheck(ctx context.Context) error {
	groups := m.groupByCheck()
	if len(groups) == 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// On a remote engine, shared tasks have written the engine's copy, and merges the user's directory.
	files := m.Root.Agent.Workspace
	if m.Plan.private() {
		files = m.Root.Files.Durable()
	}
	last, err := files.Freeze(ctx)
	if err != nil {
		return m.Supervisor.Life.SandboxFailed(ctx, err)
	}
	var checks errgroup.Group
	checks.SetLimit(m.Root.Agent.Parallel)
	for _, group := range groups {
		if !slices.ContainsFunc(group, func(t *task) bool { return t.passedOn == last }) {
			checks.Go(func() error { return m.recheckGroup(ctx, group, last) })
		}
	}
	return checks.Wait()
}

// groupByCheck returns the tasks that have landed and have a check, with those whose check is the same together.
func (m *Map) groupByCheck() (groups [][]*task) {
	places := map[string]int{}
	for _, t := range m.tasks {
		check := m.Plan.check(t.index)
		if !t.record.Final || t.record.Status != journal.StatusOK || check.Until == "" {
			continue
		}
		key := check.Until
		if len(check.Protect) > 0 {
			key = fmt.Sprintf("%q %q %s", check.Until, check.Protect, t.base)
		}
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], t)
	}
	return groups
}

func (m *Map) recheckGroup(ctx context.Context, group []*task, last snapshot.Hash) error {
	err := m.Supervisor.Verify(ctx, m.Root.Agent, m.describe(group[0]), last)
	if !errors.Is(err, run.ErrUnverified) {
		return err
	}
	err = fmt.Errorf("its changes have landed, but later ones have broken its check: %w", err)
	for _, t := range group {
		record := m.whole(t.record)
		record.Outcome = run.OutcomeOf(record.Answer, err)
		m.record(t, record)
	}
	return nil
}
