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

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// Tools lets an agent that runs elsewhere take the root's place. It is safe for concurrent use: commands take turns,
// since each starts in the directory and with the variables of the one before, and subagents work side by side.
type Tools struct {
	run   *Run
	calls atomic.Int64
	// shell is held by the command that uses the root's node, and state is where the last one ended.
	shell turnstile
	state atomic.Pointer[container.State]
	busy  busy
}

// Tools waits for the container of the first command. From then on the run takes no other work, and every Call must
// have returned before End.
func (r *Run) Tools(ctx context.Context) (*Tools, error) {
	ctx, stop := r.within(ctx)
	defer stop()
	r.working = ctx
	if err := r.prepareSpace(ctx); err != nil {
		return nil, r.sandboxFailed(ctx, err)
	}
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	r.record(journal.Root, &journal.AgentStart{View: string(r.root.space.Kind()), State: journal.State(r.root.state)})
	t := &Tools{run: r, shell: newTurnstile(), busy: busy{run: r, door: newTurnstile()}}
	t.state.Store(new(r.root.state))
	r.flush()
	return t, r.Err()
}

// Call runs the tool "bash", whose arguments are {"command", "risk_level"}, or "agent", whose arguments are
// {"task", "read_only", "private"}. A command that fails is a result. An error says why a command was refused or
// stopped, or why a subagent gave no answer; further calls are possible as long as the run's Err is nil.
func (t *Tools) Call(ctx context.Context, name, arguments string) (string, error) {
	r := t.run
	defer r.flush()
	ctx, stop := r.within(ctx)
	defer stop()
	call := agent.Call{ID: "call_" + strconv.FormatInt(t.calls.Add(1), 10), Name: name, Arguments: arguments}
	var text string
	var err error
	switch name {
	case "bash":
		text, err = t.bash(ctx, call)
	case "agent":
		text, err = t.delegate(ctx, call)
	default:
		err = fmt.Errorf("there is no tool %q; use bash or agent", name)
	}
	if err != nil {
		err = kindError{errors.New(r.redactor.String(err.Error())), err}
	}
	return text, err
}

func (t *Tools) bash(ctx context.Context, call agent.Call) (text string, err error) {
	if _, _, err := parseArguments(call.Arguments); err != nil {
		return "", fmt.Errorf(`%w. Nothing was run. Call bash with a JSON object such as {"command": "ls"}`, err)
	}
	if err := t.shell.enter(ctx); err != nil {
		return "", err
	}
	defer t.shell.leave()
	root := t.run.root
	err = t.busy.do(ctx, func() (err error) {
		root.open = []string{call.ID}
		text, err = root.Run(ctx, call)
		t.state.Store(new(root.state))
		root.rest()
		if t.run.Err() == nil {
			root.expect(1)
		}
		return err
	})
	if err == nil && strings.HasPrefix(text, "[refused, and not run: ") {
		return "", errors.New(text)
	}
	return text, err
}

func (t *Tools) delegate(ctx context.Context, call agent.Call) (text string, err error) {
	var request struct {
		Task     string `json:"task"`
		ReadOnly bool   `json:"read_only"`
		Private  bool   `json:"private"`
	}
	// A misspelt read_only must not give a subagent that can write.
	decoder := json.NewDecoder(strings.NewReader(call.Arguments))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil || strings.TrimSpace(request.Task) == "" {
		return "", errors.New(`nothing was started: the arguments must be an object with the text "task", ` +
			`and at most the booleans "read_only" and "private"`)
	}
	r := t.run
	err = t.busy.do(ctx, func() error {
		rights, spawn := newGrant(r.root), rpc.Spawn{Task: request.Task, ReadOnly: request.ReadOnly, Private: request.Private}
		rights.call = call.ID
		if refusal := rights.admit(&spawn); refusal.Code != 0 {
			return errors.New(refusal.Error)
		}
		child := r.root.newChild(*t.state.Load())
		answer := rights.attend(ctx, child, spawn)
		text = r.redactor.String(answer.Text)
		if len(answer.Patch) > 0 {
			answer.Error += fmt.Sprintf("; its changes are kept, and the user can see them with `nestbox diff %s --agent %s`", r.id, child.id)
		}
		r.record(journal.Root, &journal.ToolResult{Call: call.ID, Text: cmp.Or(answer.Error, text)})
		if answer.Code != 0 {
			return errors.New(answer.Error)
		}
		return nil
	})
	return text, err
}
