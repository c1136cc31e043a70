package orchestrator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// Tools lets an agent that runs elsewhere take the root's place. It is safe for concurrent use: commands take turns,
// since each starts in the directory and with the variables of the one before, and subagents work side by side.
type Tools struct {
	runID      string
	supervisor *run.Supervisor
	root       *run.Root
	overlap    *run.Overlap
	calls      atomic.Int64
	// turn is held by the command that uses the root's shell, and shell is the state in which the last one ended.
	turn  *semaphore.Weighted
	shell atomic.Pointer[container.State]
}

// Tools waits for the container of the first command. From then on the run takes no other work, and every Call must
// have returned before End.
func (r *Run) Tools(ctx context.Context) (_ *Tools, err error) {
	ctx, done := r.call(ctx)
	defer done(&err)
	a := r.root.Agent
	a.Workspace.Host.Masks.ExpectMany()
	if err := r.root.Prepare(ctx); err != nil {
		return nil, err
	}
	if err := r.supervisor.Probe(ctx, a); err != nil {
		return nil, err
	}
	r.log.Record(a.ID, &journal.AgentStart{View: string(a.Workspace.Kind()), State: journal.State(a.Shell)})
	t := &Tools{
		runID: r.id, supervisor: r.supervisor, root: r.root,
		overlap: run.NewOverlap(r.root), turn: semaphore.NewWeighted(1),
	}
	t.shell.Store(new(a.Shell))
	return t, r.Err()
}

// Call runs the tool "bash", whose arguments are {"command", "timeout", "risk_level"}, or "agent", whose arguments are
// {"task", "read_only", "private", "until", "protect", "attempts", "schema"}. A command that fails is a result. An
// error says why a command was refused or stopped, or why a subagent gave no answer; further calls are possible as long
// as the run's Err is nil.
func (t *Tools) Call(ctx context.Context, name, arguments string) (text string, err error) {
	result, err := t.CallWithImages(ctx, name, arguments)
	return result.Text, err
}

// CallWithImages is Call, and also returns the pictures that a command has shown with `view_image`.
func (t *Tools) CallWithImages(ctx context.Context, name, arguments string) (result agent.Result, err error) {
	s := t.supervisor
	ctx, done := within(ctx, s.Life, s.Log)
	defer done(&err)
	call := agent.Call{ID: "call_" + strconv.FormatInt(t.calls.Add(1), 10), Name: name, Arguments: arguments}
	switch name {
	case "bash":
		result, err = t.bash(ctx, call)
	case "agent":
		result.Text, err = t.agent(ctx, call)
	default:
		err = fmt.Errorf("there is no tool %q; use bash or agent", name)
	}
	if err != nil {
		err = run.WithKind(err, errors.New(s.Redactor.String(err.Error())))
	}
	return result, err
}

func (t *Tools) bash(ctx context.Context, call agent.Call) (agent.Result, error) {
	if _, err := run.ParseBashArguments(call.Arguments); err != nil {
		return agent.Result{}, err
	}
	if t.turn.Acquire(ctx, 1) != nil {
		return agent.Result{}, context.Cause(ctx)
	}
	defer t.turn.Release(1)
	var result run.BashResult
	err := t.overlap.Do(ctx, func() (err error) {
		result, err = t.root.Loop.Tool.RunOutsideCall(ctx, call)
		t.shell.Store(new(t.root.Agent.Shell))
		return err
	})
	if err == nil && result.Refused {
		return agent.Result{}, errors.New(result.Text)
	}
	return result.Result, err
}

func (t *Tools) agent(ctx context.Context, call agent.Call) (text string, err error) {
	spawn, err := parseAgentArguments(call.Arguments)
	if err != nil {
		return "", err
	}
	s, root := t.supervisor, t.root.Agent
	err = t.overlap.Do(ctx, func() error {
		delegation := s.NewDelegation(root, call.ID)
		task, refusal := delegation.Admit(spawn, root.Rights, *t.shell.Load())
		if refusal.Code != 0 {
			return errors.New(refusal.Error)
		}
		answer := delegation.Run(ctx, task)
		text = s.Redactor.String(answer.Text)
		if len(answer.Patch) > 0 {
			answer.Error += fmt.Sprintf("; its changes are kept, and the user can see them with "+
				"`nestbox diff %s --agent %s`", t.runID, task.ID)
		}
		s.Log.Record(root.ID, &journal.ToolResult{Call: call.ID, Text: cmp.Or(answer.Error, text)})
		if answer.Code != 0 {
			return errors.New(answer.Error)
		}
		return nil
	})
	return text, err
}

func parseAgentArguments(arguments string) (rpc.Spawn, error) {
	var parsed struct {
		Task     string          `json:"task"`
		ReadOnly bool            `json:"read_only"`
		Private  bool            `json:"private"`
		Until    string          `json:"until"`
		Protect  []string        `json:"protect"`
		Attempts int             `json:"attempts"`
		Schema   json.RawMessage `json:"schema"`
	}
	// A misspelt read_only must not give a subagent that can write.
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&parsed); err != nil || strings.TrimSpace(parsed.Task) == "" {
		return rpc.Spawn{}, errors.New(`nothing was started: the arguments must be an object with the text "task", ` +
			`and at most the booleans "read_only" and "private", the text "until", the list "protect", ` +
			`the number "attempts" and the object "schema"`)
	}
	check := rpc.Check{Until: parsed.Until, Protect: parsed.Protect, Attempts: parsed.Attempts}
	if string(parsed.Schema) != "null" {
		check.Schema = string(parsed.Schema)
	}
	return rpc.Spawn{Task: parsed.Task, ReadOnly: parsed.ReadOnly, Private: parsed.Private, Check: check}, nil
}
