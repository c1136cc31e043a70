package fanout

import (
	"context"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// failed reports a task that is over, and that a resume will not try again.
func failed(t *journal.MapTask) bool { return t.Final && t.Status != journal.StatusOK }

// stopped reports a task that was stopped from outside, or never began. A resume does it.
func stopped(t *journal.MapTask) bool { return !t.Final && t.Status != journal.StatusOK }

// waitsToLand reports a private task that has succeeded, and whose changes are not merged yet.
func waitsToLand(t *journal.MapTask) bool { return !t.Final && t.Status == journal.StatusOK }

// record reports whether the task is on record. If not, the run has failed.
func (m *Map) record(t *journal.MapTask) bool {
	err := m.Supervisor.Log.Append(m.ids[t.Index], t)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recorded[t.Index] = t
	return err == nil
}

func (m *Map) task(index int) run.Task {
	root := m.Root.Agent
	task := run.Task{
		ID: m.ids[index], Prompt: m.Plan.Tasks[index], IsScript: m.Plan.Exec, Rights: root.Rights, Shell: root.Shell,
	}
	switch mounts.Kind(m.Plan.View) {
	case mounts.ReadOnly:
		task.Isolation = run.ReadOnly
	case mounts.Private:
		// Only a service of an earlier turn can write the user's directory during a private map.
		task.Isolation, task.Base, task.ShowLeftOut = run.Private, m.base, len(root.Services.Running()) == 0
	}
	return task
}

// work works on one task, and returns its record.
func (m *Map) work(ctx context.Context, index int) *journal.MapTask {
	s, life, into := m.Supervisor, m.Supervisor.Life, m.Root.Files.Durable()
	if ctx.Err() != nil {
		return &journal.MapTask{Index: index, Outcome: journal.Outcome{
			Status: journal.StatusInterrupted, Error: "not run: " + context.Cause(ctx).Error(),
		}}
	}
	if why := m.Refused[index]; why != "" {
		t := &journal.MapTask{Index: index, Final: true}
		t.Status, t.Error = journal.StatusFailed, "not run: "+why
		m.record(t)
		return t
	}
	attempt := s.Try(ctx, m.Root.Agent, m.task(index))
	end := s.End(attempt)
	t := &journal.MapTask{Index: index, Outcome: end.Outcome, Tokens: attempt.Tokens, DurationMS: end.DurationMS}
	if attempt.Err != nil {
		// Its changes are only kept, so they need not wait for their turn.
		t.Files = diff.Files(s.Land(ctx, into, attempt).Changes)
		if ctx.Err() != nil || life.Err() != nil {
			return t
		}
	}
	t.Final = attempt.Err != nil || !m.private()
	if m.private() {
		t.Tree = attempt.Tree.String()
		// The tree is on disk before the record that names it.
		if err := into.Host.Store.Sync(); err != nil {
			life.Fail(err)
			return t
		}
	}
	if m.record(t) && attempt.Err == nil {
		s.Secured(attempt)
	}
	return t
}

// land merges a task's changes if it may, and returns its new record.
func (m *Map) land(ctx context.Context, t journal.MapTask, may bool) *journal.MapTask {
	if !may || ctx.Err() != nil {
		t.Status = journal.StatusInterrupted
		t.Error = "done, but not merged yet, since the run stopped; `nestbox resume` merges it"
		return &t
	}
	// The task may be a resumed run's, so the attempt is made from its record.
	attempt := run.Attempt{Agent: m.ids[t.Index], Base: m.base}
	attempt.Tree, attempt.Err = snapshot.ParseHash(t.Tree)
	if attempt.Err == nil {
		attempt = m.Supervisor.Land(context.WithoutCancel(ctx), m.Root.Files.Durable(), attempt)
	}
	t.Outcome, t.Final, t.Files = run.OutcomeOf(t.Answer, attempt.Err), true, diff.Files(attempt.Changes)
	m.record(&t)
	return &t
}
