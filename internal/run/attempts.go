package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// tryMany is Try for a task with several attempts. Its agent asks no model, and has the attempts as its subagents.
func (s *Supervisor) tryMany(ctx context.Context, group *Agent, t Task) Attempt {
	s.started.Add(1)
	began, kind := time.Now(), mounts.Private
	if t.Isolation == ReadOnly {
		kind = mounts.ReadOnly
	}
	group.onlyAttempts = true
	s.Log.Record(group.ID, startEvent(group, kind, t))
	picked := s.race(ctx, group, t, s.modelFor(group, t))
	picked.Agent, picked.Began = group.ID, began
	picked.Usage, picked.Tokens = s.Meter.usedBy(group)
	return picked
}

// race has the subagents of parent make a task's attempts, and records the end of each. It returns the one that is
// picked, for the caller to land. The changes of all others are kept.
func (s *Supervisor) race(ctx context.Context, parent *Agent, t Task, model Model) Attempt {
	// The tokens are counted once, at the parent.
	t.allowance, t.caller, t.call, t.Row = nil, nil, "", 0
	if t.Isolation != ReadOnly {
		t.Isolation = Private
		if t.Base == (snapshot.Hash{}) {
			var err error
			if t.Base, err = s.freeze(ctx, parent); err != nil {
				return Attempt{Err: err}
			}
		}
	}
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &contest{supervisor: s, parent: parent, stop: stop, first: t.Check.Pick != verify.PickSmallest}
	count := t.Check.Attempts
	t.Check.Attempts, t.Check.Pick = 0, ""

	var attempts sync.WaitGroup
	for _, model := range model.forAttempts(count) {
		t := t
		t.ID, t.model = parent.NewChildID(), model
		a := parent.child(t)
		// They start in order, and one that waits for a place when another passes never starts.
		var err error
		if model != nil {
			t.seat, err = s.admit(working, a, t)
		}
		if model == nil || err != nil {
			r.refused = cmp.Or(r.refused, err)
			a.Rest()
			continue
		}
		attempts.Go(func() {
			defer a.Rest()
			r.finish(s.try(working, a, t))
		})
	}
	attempts.Wait()
	if len(r.passed) == 0 {
		return r.failure(context.Cause(ctx))
	}
	return r.pick()
}

// contest collects the attempts at one task.
type contest struct {
	supervisor *Supervisor
	parent     *Agent
	// first says that the first attempt to pass stops the others.
	first bool
	stop  context.CancelCauseFunc
	// refused is why an attempt could not start.
	refused error

	mu             sync.Mutex
	passed, failed []Attempt
}

func (r *contest) finish(attempt Attempt) {
	if attempt.Err != nil {
		attempt = r.lose(attempt)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if attempt.Err != nil {
		r.failed = append(r.failed, attempt)
		return
	}
	r.passed = append(r.passed, attempt)
	if r.first {
		r.stop(WithKind(errSuperseded, fmt.Errorf("attempt %s passed first", attempt.Agent)))
	}
}

func (r *contest) lose(attempt Attempt) Attempt {
	attempt = r.supervisor.Keep(r.parent.Workspace, attempt)
	r.supervisor.End(attempt)
	attempt.copy = nil
	return attempt
}

// pick chooses among the attempts that have passed, and ends them all.
func (r *contest) pick() Attempt {
	why := "attempt %s passed first"
	if !r.first {
		why = "it passed, but attempt %s changes no more"
		sizes := map[string]int64{}
		for _, attempt := range r.passed {
			sizes[attempt.Agent] = r.size(attempt)
		}
		slices.SortFunc(r.passed, func(a, b Attempt) int {
			return cmp.Or(cmp.Compare(sizes[a.Agent], sizes[b.Agent]), inOrder(a, b))
		})
	}
	picked := r.passed[0]
	for _, attempt := range r.passed[1:] {
		attempt.Err = WithKind(errSuperseded, fmt.Errorf(why, picked.Agent))
		r.lose(attempt)
	}
	r.supervisor.End(picked)
	return picked
}

// size measures an attempt's changes, without those to ignored files. One that cannot be read is the largest.
func (r *contest) size(attempt Attempt) int64 {
	host := r.parent.Workspace.Host
	changes, diffErr := host.Store.Diff(attempt.Base, attempt.Tree)
	ignored := diff.IgnoredIn(host.Store, host.Rules(), attempt.Base, attempt.Tree)
	size, err := diff.Size(host.Store, ignored.Others(changes))
	if diffErr != nil || err != nil {
		return 1 << 62
	}
	return size
}

func inOrder(a, b Attempt) int { return journal.CompareIDs(a.Agent, b.Agent) }

// failure returns the result of a race that no attempt has passed. It has the changes and the kind of error of the
// first attempt that got as far as its last check, or else of the first. stopped is why the race was stopped, or nil.
func (r *contest) failure(stopped error) Attempt {
	if len(r.failed) == 0 {
		return Attempt{Err: cmp.Or(stopped, r.refused, errors.New("no attempt was made"))}
	}
	slices.SortFunc(r.failed, inOrder)
	unverified := slices.IndexFunc(r.failed, func(a Attempt) bool { return errors.Is(a.Err, ErrUnverified) })
	result := r.failed[max(unverified, 0)]
	if len(r.failed) > 1 {
		result.Err = fmt.Errorf("none of %d attempts passed; attempt %s: %w", len(r.failed), result.Agent, result.Err)
	}
	result.Err = cmp.Or(stopped, result.Err)
	return result
}

// forAttempts returns the model of each attempt. In a replay that is nil for one which was superseded, since that
// changed nothing, and could now be the first to pass.
func (m Model) forAttempts(count int) []*Model {
	models := slices.Repeat([]*Model{&m}, count)
	if m.replay == nil {
		return models
	}
	clear(models)
	for i, player := range m.replay.player.Attempts() {
		if i < count && player.Status() != journal.StatusSuperseded {
			models[i] = new(m.replay.model(player))
		}
	}
	return models
}
