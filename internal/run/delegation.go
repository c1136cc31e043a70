package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// maxPatch bounds the patch that goes to a subagent's caller.
const maxPatch = 8 << 20

var errCallerGone = WithKind(context.Canceled, errors.New("its caller has ended"))

// Delegation starts the subagents that one tool call asks for. It is safe for concurrent use.
type Delegation struct {
	supervisor *Supervisor
	parent     *Agent
	call       string
	replay     *replayer
	// advisor is nil for a script of the user's.
	advisor *advisor
	// refusalNotice keeps a command that asks for subagents without end from filling the journal.
	refusalNotice sync.Once

	mu sync.Mutex
	// occurrences counts the subagents of each task.
	occurrences map[string]int
	answers     transcript.Answers
}

// NewDelegation returns the Delegation of a call that an agent makes from outside a container.
func (s *Supervisor) NewDelegation(parent *Agent, call string) *Delegation {
	return s.newCallDelegation(parent, call, nil)
}

// newCallDelegation returns the Delegation of a model's call.
func (s *Supervisor) newCallDelegation(parent *Agent, call string, replay *replayer) *Delegation {
	d := s.newDelegation(parent, call, replay)
	d.advisor = s.newAdvisor(parent, replay)
	return d
}

func (s *Supervisor) newDelegation(parent *Agent, call string, replay *replayer) *Delegation {
	return &Delegation{supervisor: s, parent: parent, call: call, replay: replay, occurrences: map[string]int{}}
}

// serve answers one `agent` command that runs in the caller's container.
func (d *Delegation) serve(
	ctx context.Context, caller *execution, request *container.Request, spawn rpc.Spawn,
) rpc.Answer {
	spawn.ReadOnly = caller.denied() || spawn.ReadOnly
	task, refusal := d.Admit(spawn, caller.decision.rights, shellOf(request, spawn.Dir, spawn.Env))
	if refusal.Code != 0 {
		return refusal
	}
	task.caller = request
	// `agent` sends nothing more, so the end of its stream means that it was killed.
	wanted, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		_, _ = request.Read(make([]byte, 1))
		cancel(errCallerGone)
	}()
	// While the command waits, it uses none of its time, writes nothing, and holds no slot.
	resumeTimeout := request.Pause()
	defer resumeTimeout()
	caller.writer.End()
	defer caller.writer.Begin()
	retakeSlot := d.parent.slot.yield()
	defer retakeSlot(ctx)
	return d.Run(wanted, task)
}

// Admit counts a subagent against the budget, and returns its task. An answer with a code refuses it.
func (d *Delegation) Admit(spawn rpc.Spawn, rights policy.Permissions, shell container.State) (Task, rpc.Answer) {
	s := d.supervisor
	if s.Model.Model == nil && d.replay == nil {
		return Task{}, usageAnswer(
			"there are no subagents, because nestbox was started without a model; do this work yourself")
	}
	if err := prompt.CheckTask(spawn.Task); err != nil {
		return Task{}, usageAnswer(err.Error())
	}
	check := verify.Check(spawn.Check)
	if err := validateChosen(check, s.Executor.Limits); err != nil {
		return Task{}, usageAnswer(err.Error())
	}
	spawn.Private = spawn.Private || spawn.NoMerge || check.Attempts > 0 && !spawn.ReadOnly
	if spawn.Private && (spawn.ReadOnly || d.parent.Workspace.Kind() == mounts.ReadOnly) {
		return Task{}, usageAnswer(
			"a read-only workspace cannot take a private subagent's changes; leave out --private")
	}
	rights, err := narrowNetwork(rights, spawn)
	if err != nil {
		return Task{}, usageAnswer(err.Error())
	}
	if refusal, ok := s.Meter.admitSubagents(d.parent.depth()+1, max(check.Attempts, 1)); !ok {
		d.refusalNotice.Do(func() { s.Log.Notice(d.parent.ID, "a subagent was refused: "+refusal.user) })
		return Task{}, rpc.Answer{Code: codeBudget, Error: d.advisor.word(refusal)}
	}
	task := Task{
		ID: d.parent.NewChildID(), Prompt: s.Redactor.String(spawn.Task), Rights: rights, Shell: shell,
		call: d.call, replay: d.replay, noMerge: spawn.NoMerge, Check: check,
	}
	if spawn.MaxTokens > 0 {
		task.allowance = &allowance{limit: spawn.MaxTokens}
	}
	if spawn.ReadOnly {
		task.Isolation, task.Rights.ReadOnly = ReadOnly, true
	} else if spawn.Private {
		task.Isolation = Private
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.occurrences[task.Prompt]++
	task.occurrence = d.occurrences[task.Prompt]
	return task, rpc.Answer{}
}

// validateChosen is Validate for a check that a model has chosen, which cannot loosen a limit.
func validateChosen(check verify.Check, limits Limits) error {
	if limits.MaxTimeout > 0 && (check.Timeout < 0 || check.Timeout > limits.MaxTimeout) {
		return fmt.Errorf("--until-timeout can be at most %v, the time limit of a command", limits.MaxTimeout)
	}
	return check.ValidateUntrusted()
}

// Run sees an admitted subagent through, and lands its changes in its parent's workspace.
func (d *Delegation) Run(ctx context.Context, task Task) rpc.Answer {
	s := d.supervisor
	if task.Check.Until != "" {
		var err error
		if task.approval, err = s.admitCheck(ctx, d.parent, task, d.advisor); err != nil {
			return usageAnswer(err.Error())
		}
	}
	attempt := s.Try(ctx, d.parent, task)
	if task.noMerge {
		attempt = s.Keep(d.parent.Workspace, attempt)
	} else {
		attempt = s.Land(ctx, d.parent.Workspace, attempt)
	}
	answer := rpc.Answer{Text: attempt.Answer}
	if attempt.Err != nil && task.Check.Schema != "" {
		// A caller that parses the answer must get no other text.
		answer.Text = ""
	}
	if (attempt.Err != nil || task.noMerge) && len(attempt.Changes) > 0 {
		var patch boundedBuffer
		if _, err := diff.WritePatch(&patch, d.parent.Workspace.Host.Store, attempt.Changes, nil); err == nil {
			answer.Patch, answer.PatchPath = patch.buffer.Bytes(), "/tmp/agent-"+task.ID+".patch"
		}
		if len(answer.Patch) == 0 {
			tooLarge := d.advisor.tellOf("subagent "+task.ID+": ", remedyNote("its changes do not fit in a patch, and ",
				"the user can get them with `nestbox apply --agent "+task.ID+"`", "are kept for the user"))
			if attempt.Err == nil {
				answer.Error = tooLarge
			} else {
				attempt.Err = fmt.Errorf("%w; %s", attempt.Err, tooLarge)
			}
		}
	}
	if errors.Is(attempt.Err, context.Canceled) {
		attempt.Err = errCallerGone
	}
	end := s.End(attempt)
	switch err := attempt.Err; {
	case err == nil:
		d.mu.Lock()
		defer d.mu.Unlock()
		d.answers = append(d.answers, transcript.Answer{Task: task.Prompt, Text: end.Answer})
	case errors.Is(err, ErrConflict):
		answer.Code, answer.Error = codeConflict, err.Error()
	case errors.Is(err, ErrUnverified):
		answer.Code, answer.Error = codeUnverified, err.Error()
	case outOfBudget(err):
		answer.Code, answer.Error = codeBudget, d.advisor.word(failureNote(err))
	default:
		answer.Code, answer.Error = codeFailed, d.advisor.word(failureNote(err))
	}
	return answer
}

// finished returns the answers of the subagents that have succeeded.
func (d *Delegation) finished() transcript.Answers {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.answers
}

type boundedBuffer struct{ buffer bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.buffer.Len()+len(p) > maxPatch {
		return 0, bytes.ErrTooLarge
	}
	return b.buffer.Write(p)
}
