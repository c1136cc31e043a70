package fanout

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

var errFailFast = run.WithKind(context.Canceled, errors.New("an earlier task failed, and --fail-fast is set"))

// task is one of the plan's tasks on its way. A worker has it until done is closed, and then landInOrder.
type task struct {
	index int
	// agent is the id of the agent that works on it, and base the tree that it starts from. A retry has its own.
	agent string
	base  snapshot.Hash
	// ctx ends when the task is stopped.
	ctx  context.Context
	stop context.CancelCauseFunc
	done chan struct{}

	// record may lack a long answer: see Map.whole.
	record *journal.MapTask
	// retried is set once its retry has begun.
	retried bool
	// passedOn is the last merged tree on which its check has passed.
	passedOn snapshot.Hash
}

// failed reports a task that is over, and that a resume will not try again.
func failed(t *journal.MapTask) bool { return t.Final && t.Status != journal.StatusOK }

// stopped reports a task that was stopped from outside, or never began. A resume does it.
func stopped(t *journal.MapTask) bool { return !t.Final && t.Status != journal.StatusOK }

// waitsToLand reports a private task that has succeeded, and whose changes have not landed yet.
func waitsToLand(t *journal.MapTask) bool { return !t.Final && t.Status == journal.StatusOK }

// record gives a task a new record, and reports whether that is in the journal. If not, the run has failed.
func (m *Map) record(t *task, record journal.MapTask) bool {
	t.record = &record
	err := m.Supervisor.Log.Append(t.agent, t.record)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answers.putAway(t.record)
	m.recorded[t.index] = t.record
	return err == nil
}

func (m *Map) startWorkers(workers *sync.WaitGroup) {
	var left []*task
	for _, t := range m.tasks {
		if earlier := m.Earlier[t.index]; earlier != nil {
			// With it on record, this journal can be resumed without the one before.
			m.record(t, *earlier)
			close(t.done)
		} else {
			left = append(left, t)
		}
	}
	var taken atomic.Int64
	next := func() int { return int(taken.Add(1)) - 1 }
	for range min(m.Root.Agent.Parallel, len(left)) {
		workers.Go(func() {
			for i := next(); i < len(left); i = next() {
				t := left[i]
				m.work(t)
				if m.Plan.FailFast && failed(t.record) {
					m.stopAfter(t)
				}
				close(t.done)
			}
		})
	}
}

// stopAfter stops the tasks that follow a failed one. Those before it go on, as they would have with -j 1.
func (m *Map) stopAfter(failed *task) {
	for _, t := range m.tasks[failed.index+1:] {
		t.stop(errFailFast)
	}
}

func (m *Map) describe(t *task) run.Task {
	root := m.Root.Agent
	task := run.Task{
		ID: t.agent, Prompt: m.Plan.Tasks[t.index], IsScript: m.Plan.Exec, Rights: root.Rights, Shell: root.Shell,
		Row: t.index + 1, Base: t.base, Check: m.Plan.check(t.index), ModelGateway: m.Plan.ModelGateway,
	}
	if task.Check.Until != "" {
		// The check starts with the task's shell, and must not see what an earlier turn's agent has exported.
		task.Shell.Env = nil
	}
	switch mounts.Kind(m.Plan.View) {
	case mounts.ReadOnly:
		task.Isolation = run.ReadOnly
	case mounts.Private:
		// Only a service of an earlier turn can write the user's directory during a private map.
		task.Isolation, task.ShowLeftOut = run.Private, len(root.Services.Running()) == 0
	}
	return task
}

// work works on one task, and gives it its record. That of a task which was stopped stays out of the journal.
func (m *Map) work(t *task) {
	defer m.enterHome(t.ctx)()
	s, life, into := m.Supervisor, m.Supervisor.Life, m.Root.Files.Durable()
	record := journal.MapTask{Index: t.index, Retried: t.retried}
	t.record = &record
	if t.ctx.Err() != nil {
		record.Status, record.Error = journal.StatusInterrupted, "not run: "+context.Cause(t.ctx).Error()
		return
	}
	if why := m.Refused[t.index]; why != "" {
		record.Status, record.Error, record.Final = journal.StatusFailed, "not run: "+why, true
		m.record(t, record)
		return
	}
	attempt := s.Try(t.ctx, m.Root.Agent, m.Replay.Task(t.index, t.retried, m.describe(t)))
	goesOn := true
	if m.Plan.shared() {
		attempt, goesOn = m.saveShared(t.ctx, attempt)
	}
	end := s.End(attempt)
	record.Outcome, record.Tokens, record.DurationMS = end.Outcome, attempt.Tokens, end.DurationMS
	if !goesOn {
		record.Status, record.Error = journal.StatusInterrupted, life.Err().Error()
		return
	}
	if attempt.Err != nil {
		// Its changes are only kept, so they need not wait for their turn.
		record.Files = diff.Files(s.Keep(into, attempt).Changes)
		if t.ctx.Err() != nil || life.Err() != nil {
			return
		}
	}
	record.Final = attempt.Err != nil || !m.Plan.private()
	if m.Plan.private() {
		record.Tree = attempt.Tree.String()
		if base := t.base.String(); base != m.Plan.Base {
			record.Base = base
		}
		if m.Plan.hasBranches() {
			record.Commit = attempt.Head()
		}
		// The tree is on disk before the record that names it.
		if err := into.Host.Store.Sync(); err != nil {
			life.Fail(err)
			return
		}
	}
	if m.record(t, record) && attempt.Err == nil {
		s.Secured(attempt)
	}
}
