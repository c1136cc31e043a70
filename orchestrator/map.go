package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Fanout is a list of tasks for Map.
type Fanout struct {
	Tasks []string
	// Exec runs each task as a shell command, with no model.
	Exec bool
	// Shared lets all tasks work in the workspace itself. Otherwise each has a private copy of one snapshot, and
	// they are merged in the order of Tasks.
	Shared bool
	// FailFast stops all tasks at the first that fails.
	FailFast bool
}

// TaskResult is how a task of a Fanout ended.
type TaskResult struct {
	Task string `json:"task"`
	// Status is "ok", "failed" or "conflict".
	Status string `json:"status"`
	Answer string `json:"answer"`
	Error  string `json:"error,omitempty"`
	// FilesChanged is empty for tasks that share a workspace. The changes are merged only if Status is "ok".
	FilesChanged []string `json:"files_changed"`
	// Tokens includes those of the task's own subagents.
	Tokens  int     `json:"tokens"`
	Seconds float64 `json:"seconds"`
	// Agent is the task's id in the journal.
	Agent string `json:"agent"`
}

var errFailFast = kindError{errors.New("another task failed, and --fail-fast is set"), context.Canceled}

// Map runs a subagent for each task, Budget.Parallel at a time, and gives each result to report, in the order of
// the tasks. It returns nil only if all are ok, and ErrConflict if the only trouble is conflicts. In a run that
// resumes a Map it ignores the Fanout, and does what that one left unfinished.
func (r *Run) Map(ctx context.Context, fanout Fanout, report func(TaskResult) error) error {
	m := &mapping{run: r, start: &journal.MapStart{Tasks: fanout.Tasks, Exec: fanout.Exec, FailFast: fanout.FailFast, View: string(mounts.Private)}}
	if fanout.Shared {
		m.start.View = string(mounts.Plain)
	}
	if r.resumed != nil && r.resumed.Map != nil {
		m.start, m.earlier = new(*r.resumed.Map), r.resumed.Tasks
	}
	if r.options.ReadOnly {
		m.start.View = string(mounts.ReadOnly)
	}
	for _, text := range m.start.Tasks {
		if err := prompt.CheckTask(text); err != nil {
			return optionsError(err)
		}
	}
	if r.options.Model == nil && !m.start.Exec {
		return optionsError(errors.New("the run has no model"))
	}
	ctx, stop := r.within(ctx)
	defer stop()
	return r.recorded(ctx, func() error {
		if err := m.begin(ctx); err != nil {
			return err
		}
		return m.work(ctx, report)
	})
}

// mapping is a Map under way.
type mapping struct {
	run   *Run
	start *journal.MapStart
	base  snapshot.Hash
	// earlier holds the tasks whose work a resumed run has done.
	earlier map[int]*journal.MapTask
}

func (m *mapping) private() bool { return m.start.View == string(mounts.Private) }

func (m *mapping) begin(ctx context.Context) (err error) {
	r := m.run
	if !m.start.Exec {
		if err := r.survey(ctx); err != nil {
			return err
		}
	}
	if m.private() {
		r.history.allPrivate = true
		if err := r.awaitSnapshots(ctx); err != nil {
			return err
		}
		// A resumed fan-out starts from the same tree, unless that has been pruned.
		if m.base, err = snapshot.ParseHash(m.start.Base); err != nil || !r.history.recorder.Store.Has(m.base) {
			m.earlier = onlyFinal(m.earlier)
			m.base, err = r.root.space.lasting().freeze(ctx)
		}
		m.start.Base = m.base.String()
	}
	if err == nil {
		r.record(journal.Root, m.start)
	}
	return cmp.Or(err, r.Err())
}

func onlyFinal(tasks map[int]*journal.MapTask) map[int]*journal.MapTask {
	final := map[int]*journal.MapTask{}
	for i, t := range tasks {
		if t.Final {
			final[i] = t
		}
	}
	return final
}

func (m *mapping) work(ctx context.Context, report func(TaskResult) error) error {
	r, count := m.run, len(m.start.Tasks)
	working, stop := context.WithCancelCause(ctx)
	done := make([]chan *journal.MapTask, count)
	for i := range done {
		// With them in it, this journal can be resumed without the one before.
		if done[i] = make(chan *journal.MapTask, 1); m.earlier[i] != nil {
			r.record(taskID(i), m.earlier[i])
			done[i] <- m.earlier[i]
		}
	}
	var next atomic.Int64
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop(nil)
	for range min(r.options.Budget.Parallel, count) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				if m.earlier[i] != nil {
					continue
				}
				t := m.do(working, i)
				if done[i] <- t; t.Final && t.Status != journal.StatusOK && m.start.FailFast {
					stop(errFailFast)
				}
			}
		})
	}

	tally, inOrder := map[journal.Status]int{}, true
	for i := range count {
		t := <-done[i]
		// A merge waits for all before it, also those that a resume will do.
		inOrder = inOrder && !unfinished(t)
		if !t.Final && !unfinished(t) {
			t = m.finish(ctx, t, inOrder)
		}
		result := resultOf(m.start.Tasks[i], t)
		result.Task = r.redactor.String(result.Task)
		// A task that was stopped for another's sake is no trouble of its own.
		if t.Final || !errors.Is(context.Cause(working), errFailFast) {
			tally[journal.Status(result.Status)]++
		}
		// A resume goes on past a failure that is on record. After a new one nothing is merged, however early it ended.
		known := m.earlier[i] != nil && m.earlier[i].Final
		if t.Final && t.Status != journal.StatusOK && m.start.FailFast && !known {
			inOrder = false
			stop(errFailFast)
		}
		r.flush()
		if err := report(result); err != nil {
			return err
		}
	}
	return cmp.Or(context.Cause(ctx), r.Err(), verdict(tally, count))
}

// finish merges a task's changes, if its turn has come.
func (m *mapping) finish(ctx context.Context, worked *journal.MapTask, inOrder bool) *journal.MapTask {
	t := *worked
	tree, err := snapshot.ParseHash(t.Tree)
	if !inOrder || ctx.Err() != nil {
		t.Status, t.Error = journal.StatusInterrupted, "done, but not merged yet, since the run stopped; `nestbox resume` merges it"
		return &t
	}
	var changes []snapshot.Change
	if err == nil {
		changes, err = m.run.root.space.lasting().settle(context.WithoutCancel(ctx), taskID(t.Index), m.base, tree, nil)
	}
	t.Outcome, t.Final, t.Files = outcome(t.Answer, err), true, diff.Files(changes)
	m.run.record(taskID(t.Index), &t)
	return &t
}

// unfinished tells a task that was stopped from outside, or never began.
func unfinished(t *journal.MapTask) bool { return !t.Final && t.Status != journal.StatusOK }

func resultOf(text string, t *journal.MapTask) TaskResult {
	status := t.Status
	if status != journal.StatusOK && status != journal.StatusConflict {
		status = journal.StatusFailed
	}
	return TaskResult{
		Task: text, Status: string(status), Answer: t.Answer, Error: t.Error, FilesChanged: append([]string{}, t.Files...),
		Tokens: t.Tokens, Seconds: float64(t.DurationMS) / 1000, Agent: taskID(t.Index),
	}
}

func verdict(tally map[journal.Status]int, count int) error {
	failed, conflicts := tally[journal.StatusFailed], tally[journal.StatusConflict]
	switch {
	case failed > 0:
		return fmt.Errorf("of %d tasks, %d failed and %d had conflicts", count, failed, conflicts)
	case conflicts > 0:
		return kindError{fmt.Errorf("of %d tasks, %d had conflicts; `nestbox diff --agent ID` prints a task's changes", count, conflicts), ErrConflict}
	}
	return nil
}
