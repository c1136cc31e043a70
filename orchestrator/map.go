package orchestrator

import (
	"context"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/fanout"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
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

// Map runs a subagent for each task, Budget.Parallel at a time, and gives each result to report, in the order of
// the tasks. It returns nil only if all are ok, and ErrConflict if the only trouble is conflicts. In a run that
// resumes a Map, it ignores the Fanout until it has done what that one left unfinished.
func (r *Run) Map(ctx context.Context, tasks Fanout, report func(TaskResult) error) (err error) {
	m := &fanout.Map{Supervisor: r.supervisor, Root: r.root, Plan: tasks.plan()}
	if resumed := r.from.resumed; resumed != nil && resumed.Map != nil && !r.mapResumed {
		m.Plan, m.Earlier = *resumed.Map, resumed.Tasks
		m.Refused = resumed.Unrunnable
	}
	if r.root.Agent.Rights.ReadOnly {
		m.Plan.View = string(mounts.ReadOnly)
	}
	for _, text := range m.Plan.Tasks {
		if err := prompt.CheckTask(text); err != nil {
			return optionsError(err)
		}
	}
	if r.root.Loop.OwnModel() == nil && !m.Plan.Exec {
		return errNoModel
	}
	ctx, done := r.call(ctx)
	defer done(&err)
	err = m.Run(ctx, func(row fanout.Row) error {
		flush(r.log)
		t := row.Record
		return report(TaskResult{
			Task: row.Task, Agent: row.Agent, Status: string(row.Status), Answer: t.Answer, Error: t.Error,
			FilesChanged: append([]string{}, t.Files...), Tokens: t.Tokens, Seconds: float64(t.DurationMS) / 1000,
		})
	})
	if r.from.resumed != nil && r.from.resumed.Map != nil && !r.mapResumed {
		// After an interruption the next call goes on from here, and does not repeat what this one has done.
		r.from.resumed.Map, r.from.resumed.Tasks = &m.Plan, m.Records()
		r.mapResumed = ctx.Err() == nil
	}
	return err
}

func (f Fanout) plan() journal.MapStart {
	kind := mounts.Private
	if f.Shared {
		kind = mounts.Plain
	}
	return journal.MapStart{Tasks: f.Tasks, Exec: f.Exec, FailFast: f.FailFast, View: string(kind)}
}
