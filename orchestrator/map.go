package orchestrator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/fanout"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// Fanout is a list of tasks for Map.
type Fanout struct {
	Tasks []string
	// Rows are tasks with a check or a branch of their own. They follow Tasks.
	Rows []Row
	// Exec runs each task as a shell command. It needs no model, unless it starts subagents.
	Exec bool
	// ModelGateway is as in Command, for each task of Exec. A task that is refused a call for the budget's sake fails.
	ModelGateway bool
	// Shared lets all tasks work in the workspace itself. Otherwise each has a private copy of one snapshot, and
	// they are merged in the order of Tasks.
	Shared bool
	// FailFast stops the tasks after the first that fails.
	FailFast bool
	// Retry does a task again on the merged files, once, if it conflicts or its check fails there. In a resumed run it
	// also does those again that have ended as "conflict" or "unverified".
	Retry bool
}

// Row is a task of a Fanout.
type Row struct {
	Task string
	// Until and Protect, if set, take the place of those in Options.Check.
	Until   string
	Protect []string
	// Branch is as in Options. Either all tasks have one, or none.
	Branch string
	// Dir is the directory that the task works in, for MapDirs only. A relative path starts at Options.Workspace, or
	// else at the current directory, and ~/ is the user's home.
	Dir string
}

// TaskResult is how a task of a Fanout ended.
type TaskResult struct {
	Task string `json:"task"`
	// Status is "ok", "failed", "conflict" or "unverified".
	Status string `json:"status"`
	Answer string `json:"answer"`
	// Output is the answer of a task that is ok, if the check has a schema.
	Output json.RawMessage `json:"output,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Branch is set if the task's branch was made.
	Branch string `json:"branch,omitempty"`
	// FilesChanged is empty for tasks that share a workspace. The changes have landed if Status is "ok", or if Error
	// says that later ones have broken the check.
	FilesChanged []string `json:"files_changed"`
	// Tokens includes those of the task's own subagents.
	Tokens  int     `json:"tokens"`
	Seconds float64 `json:"seconds"`
	// Agent is the task's id in the journal.
	Agent string `json:"agent"`
	// Dir and Run are set by MapDirs: the absolute path of the task's directory, and the id of that directory's run.
	Dir string `json:"dir,omitempty"`
	Run string `json:"run,omitempty"`
}

// Map runs a subagent for each task, Budget.Parallel at a time, and gives each result to report, in the order of
// the tasks. It returns nil only if all are ok. If none has failed, the error is ErrUnverified or else ErrConflict.
// In a run that resumes or replays a Map, it takes only Retry from the Fanout until it has seen that one to its end.
func (r *Run) Map(ctx context.Context, tasks Fanout, report func(TaskResult) error) error {
	m := r.newMap(tasks)
	if slices.ContainsFunc(m.Plan.Rows, func(row journal.MapRow) bool { return row.Dir != "" }) {
		return optionsError(errors.New("these tasks have directories of their own; give them to MapDirs"))
	}
	return r.runMap(ctx, m, func(row fanout.Row) error { return report(taskResult(row)) })
}

func taskResult(row fanout.Row) TaskResult {
	t := row.Record
	return TaskResult{
		Task: row.Task, Agent: row.Agent, Status: string(row.Status), Answer: t.Answer, Output: row.Output,
		Error: t.Error, Branch: t.Branch, FilesChanged: append([]string{}, t.Files...), Tokens: t.Tokens,
		Seconds: float64(t.DurationMS) / 1000,
	}
}

func (r *Run) runMap(ctx context.Context, m *fanout.Map, report func(fanout.Row) error) (err error) {
	if r.root.Agent.Rights.ReadOnly {
		m.Plan.View = string(mounts.ReadOnly)
	}
	if r.root.Loop.OwnModel() == nil && !m.Plan.Exec && m.Replay == nil {
		return errNoModel
	}
	if err := m.Plan.Validate(); err != nil {
		return optionsError(err)
	}
	if m.Plan.ModelGateway && m.Replay != nil {
		return optionsError(errors.New("the tasks of that map called the model themselves, and the journal does not " +
			"keep their requests, so it cannot be replayed; give the file to `nestbox map` again"))
	}
	if err := r.supervisor.Gateway.Check(); m.Plan.ModelGateway && err != nil {
		return err
	}
	if err := m.CheckBranches(ctx, r.root.Agent.Workspace.Host.Location); err != nil {
		return cmp.Or(context.Cause(ctx), optionsError(err))
	}
	r.checked = r.checked || m.Plan.Checked()
	r.root.Agent.Workspace.Host.Masks.ExpectMany()
	ctx, done := r.call(ctx)
	defer done(&err)
	defer m.Close()
	err = m.Run(ctx, func(row fanout.Row) error {
		flush(r.log)
		return report(row)
	})
	if r.resumesMap() {
		// After an interruption the next call goes on from here, and does not repeat what this one has done.
		r.from.resumed.Map, r.from.resumed.Tasks = &m.Plan.MapStart, m.Records()
	}
	r.mapResumed = r.mapResumed || ctx.Err() == nil
	return err
}

func (r *Run) resumesMap() bool {
	return r.from.resumed != nil && r.from.resumed.Map != nil && !r.mapResumed
}

func (r *Run) newMap(tasks Fanout) *fanout.Map {
	m := &fanout.Map{Supervisor: r.supervisor, Root: r.root, RepeatLost: r.supervisor.RepeatLost}
	switch replayed := r.from.replayed; {
	case r.resumesMap():
		m.Resume(r.from.resumed, r.check, tasks.Retry)
	case replayed != nil && replayed.Map != nil && !r.mapResumed:
		m.Repeat(replayed)
	default:
		m.Plan.MapStart = tasks.plan()
		m.Plan.Check = r.check.Record()
	}
	return m
}

func (f Fanout) plan() journal.MapStart {
	plan := journal.MapStart{
		Tasks: slices.Clone(f.Tasks), Exec: f.Exec, FailFast: f.FailFast, Retry: f.Retry, View: string(mounts.Private),
		ModelGateway: f.ModelGateway,
	}
	if f.Shared {
		plan.View = string(mounts.Plain)
	}
	rows := make([]journal.MapRow, len(f.Tasks))
	for _, row := range f.Rows {
		plan.Tasks = append(plan.Tasks, row.Task)
		rows = append(rows, journal.MapRow{Until: row.Until, Protect: row.Protect, Branch: row.Branch, Dir: row.Dir})
	}
	filled := func(r journal.MapRow) bool { return r.Until+r.Branch+r.Dir != "" || r.Protect != nil }
	if slices.ContainsFunc(rows, filled) {
		plan.Rows = rows
	}
	return plan
}
