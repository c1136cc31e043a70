package orchestrator

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// maxTaskOutput is how many characters of a command's stdout are a task's answer.
const maxTaskOutput = 1 << 20

// taskID is the id of a task's agent, and so its line in the results.
func taskID(index int) string { return strconv.Itoa(index + 1) }

// do works on one task. A private task that succeeds is not final until it is merged, nor is one that is stopped.
func (m *mapping) do(ctx context.Context, index int) *journal.MapTask {
	r, t, began := m.run, &journal.MapTask{Index: index}, time.Now()
	if ctx.Err() != nil {
		t.Outcome = journal.Outcome{Status: journal.StatusInterrupted, Error: "not run: " + context.Cause(ctx).Error()}
		return t
	}
	r.ledger.admitTask()
	n := r.root.child(taskID(index), r.root.state)
	// Read-only tasks do not share a /tmp either.
	if m.start.View == string(mounts.ReadOnly) {
		n.space = n.space.readOnly(n.id)
		defer n.space.release()
	}
	start := &journal.AgentStart{
		Parent: journal.Root, Depth: 1, View: m.start.View, State: journal.State(n.state),
		Task: r.redactor.String(m.start.Tasks[index]), Occurrence: 1,
	}
	var answer string
	work := func() (err error) {
		if m.start.Exec {
			r.record(n.id, start)
			answer, err = n.runRow(ctx, m.start.Tasks[index])
		} else {
			start.System = n.systemPrompt(mounts.Kind(m.start.View))
			r.record(n.id, start)
			answer, err = n.work(ctx, start)
		}
		return err
	}
	var err error
	tree := m.base
	if m.private() {
		tree, err = n.inPrivate(ctx, m.base, work)
		t.Tree = tree.String()
	} else {
		err = work()
		n.rest()
	}
	answer = r.redactor.String(answer)
	t.Outcome, t.Tokens, t.DurationMS = outcome(answer, err), int(n.treeTokens.Load()), time.Since(began).Milliseconds()
	r.record(n.id, &journal.AgentEnd{Outcome: t.Outcome, Usage: n.usage, DurationMS: t.DurationMS})
	if err != nil && m.private() {
		changes, _ := r.root.space.settle(ctx, n.id, m.base, tree, err)
		t.Files = diff.Files(changes)
	}
	if stopped := err != nil && (ctx.Err() != nil || r.Err() != nil); stopped {
		return t
	}
	t.Final = err != nil || !m.private()
	if m.private() {
		// The tree is on disk before the record that names it.
		if err := r.history.recorder.Store.Sync(); err != nil {
			r.fail(err)
		}
	}
	r.record(n.id, t)
	return t
}

// runRow runs a task that is a shell command. Its stdout is the answer.
func (n *node) runRow(ctx context.Context, script string) (string, error) {
	stdout, stderr := truncate.New(maxTaskOutput), truncate.New(2000)
	result, err := n.execute(ctx, command{source: fromFile, spec: container.Spec{Script: script, Stdout: stdout, Stderr: stderr}})
	if err == nil && result.refused != "" {
		err = errors.New("refused: " + result.refused)
	} else if err == nil && result.ExitCode != 0 {
		notes := append(append(n.run.limitNotes(result.Result), result.refusals...), "exit code "+strconv.Itoa(result.ExitCode))
		err = errors.New(resultText(stderr.String(), notes))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}
