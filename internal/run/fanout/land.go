package fanout

import (
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// settle takes a task whose work is over to its last record, as far as it may land.
func (m *Map) settle(ctx context.Context, t *task, mayLand bool) {
	clashes := t.record.Status == journal.StatusConflict
	if waitsToLand(t.record) {
		m.land(ctx, t, mayLand)
		clashes = t.record.Status == journal.StatusConflict || t.record.Status == journal.StatusUnverified
	}
	if clashes && m.Plan.Retry && !t.record.Retried && mayLand && t.ctx.Err() == nil {
		m.retry(ctx, t)
	}
}

// retry has a new agent do a task on the merged tree. Nothing else lands meanwhile.
func (m *Map) retry(ctx context.Context, t *task) {
	s, first := m.Supervisor, *t.record
	base, err := m.Root.Files.Durable().Freeze(ctx)
	if err != nil {
		s.Log.Notice(t.agent, "the task cannot be retried: "+err.Error())
		return
	}
	agent := m.newAgent(t.index, true)
	s.Log.Notice(t.agent, "agent "+agent+" does the task again, on the merged tree")
	t.agent, t.base, t.retried = agent, base, true
	m.work(t)
	// The row counts what both agents have used.
	spent := m.whole(t.record)
	spent.Tokens, spent.DurationMS = spent.Tokens+first.Tokens, spent.DurationMS+first.DurationMS
	t.record = &spent
	if waitsToLand(t.record) {
		m.land(ctx, t, true)
	}
}

// land lands a task's changes if it may. If the run stops first, its record in the journal stays as it is.
func (m *Map) land(ctx context.Context, t *task, may bool) {
	record := m.whole(t.record)
	// The task may be a resumed run's, so the attempt is made from its record.
	attempt := run.Attempt{Agent: t.agent, Answer: record.Answer, Base: t.base}
	attempt.Tree, attempt.Err = snapshot.ParseHash(record.Tree)
	if may && ctx.Err() == nil && attempt.Err == nil && m.Plan.rechecks() {
		attempt.Err = m.checkMerged(ctx, t, attempt.Tree)
	}
	if may && m.Plan.hasBranches() {
		m.Root.AwaitWorker(ctx)
	}
	switch {
	case !may || ctx.Err() != nil || m.Supervisor.Life.Err() != nil:
		record.Status, record.Error = journal.StatusInterrupted, m.notLanded()
		t.record = &record
		return
	case m.Plan.hasBranches() && attempt.Err == nil:
		name := m.Plan.Row(t.index).Branch
		b := &journal.Branch{
			Name: name, Start: m.Plan.Commit, Commit: record.Commit, Tip: m.Tips[name],
			Task: truncate.Beginning(m.Supervisor.Redactor.String(m.Plan.Tasks[t.index])),
		}
		if attempt = m.Root.LandOnBranch(context.WithoutCancel(ctx), b, attempt); attempt.Err == nil && b.Tip != "" {
			record.Branch = name
		}
	default:
		attempt = m.Supervisor.Land(context.WithoutCancel(ctx), m.Root.Files.Durable(), attempt)
		// The copy of a review is on the root's worker.
		unreached := errors.Is(attempt.Err, container.ErrWorker)
		if unreached {
			m.leaveToResume(attempt.Err)
		}
		if unreached || attempt.Err == nil && m.Root.Files.Review() != nil && !m.save(ctx) {
			record.Status, record.Error = journal.StatusInterrupted, m.notLanded()
			t.record = &record
			return
		}
	}
	record.Outcome, record.Final = run.OutcomeOf(record.Answer, attempt.Err), true
	record.Files = diff.Files(attempt.Changes)
	m.record(t, record)
}

// save makes what tasks have done in the root's workspace outlast its worker, which comes before the record that a
// resume goes by. If it cannot, it ends the run.
func (m *Map) save(ctx context.Context) bool {
	err := m.Root.Save(context.WithoutCancel(ctx))
	if err != nil {
		m.leaveToResume(err)
	}
	return err == nil
}

func (m *Map) leaveToResume(why error) {
	m.Supervisor.Life.Fail(run.SandboxError(fmt.Errorf("%w; `nestbox resume` does the tasks that are left", why)))
}

func (m *Map) notLanded() string {
	if m.Plan.hasBranches() {
		return "done, but not on its branch yet, since the run stopped; `nestbox resume` makes it"
	}
	return "done, but not merged yet, since the run stopped; `nestbox resume` merges it"
}

// checkMerged runs a task's check on the tree that its merge would leave, unless that is the task's own.
func (m *Map) checkMerged(ctx context.Context, t *task, tree snapshot.Hash) error {
	task := m.describe(t)
	task.Urgent = true
	if task.Check.Until == "" {
		return nil
	}
	merged, err := m.Root.Files.Durable().PreviewMerge(ctx, t.base, tree)
	if _, conflict := errors.AsType[*workspace.ConflictError](err); conflict {
		return run.WithKind(run.ErrConflict, err)
	}
	if err == nil && merged != tree {
		err = m.Supervisor.Verify(ctx, m.Root.Agent, task, merged)
	}
	if errors.Is(err, run.ErrUnverified) {
		return fmt.Errorf("it passes alone, but not together with the changes before it: %w", err)
	}
	t.passedOn = merged
	return err
}
