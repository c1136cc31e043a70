// Package agent is the loop of a tool-using agent: call the model, run the calls, return the results, and stop
// at a reply without calls. It knows no containers and no terminal, so the same loop runs on the host, in a
// subagent's container, and in any Go program that brings a Model and Tools of its own.
package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Model writes the next message of a conversation.
type Model interface {
	// Complete must not change the request, must give every call an ID that the request does not hold yet,
	// and must return soon after ctx ends.
	Complete(ctx context.Context, req Request) (Reply, error)
}

// Request is what a Model is asked.
type Request struct {
	Messages []Message  `json:"messages"`
	Tools    []ToolSpec `json:"tools,omitempty"`
	// Summary marks a request for a summary of old turns, which is no part of the conversation.
	Summary bool `json:"summary,omitempty"`
	// Shrunk marks a request whose Messages do not continue those of the one before, which were too long.
	Shrunk bool `json:"shrunk,omitempty"`
}

// Reply is a Model's answer to a Request.
type Reply struct {
	Message Message `json:"message"`
	Usage   Usage   `json:"usage"`
	// Cut is set when the reply ran into the limit on its length.
	Cut bool `json:"cut,omitempty"`
}

// OverflowError is how a Model says that a request does not fit its context window. The agent then shrinks its
// history and asks again.
type OverflowError struct {
	// Window is the window's size in tokens, or 0 if the provider did not give it.
	Window int `json:"window,omitempty"`
	// Message is the whole text of the error.
	Message string `json:"message"`
}

func (e *OverflowError) Error() string { return e.Message }

// Tool is something that a model can call.
type Tool interface {
	Spec() ToolSpec
	// Run returns the text that the model reads. Whatever the model can act on, such as wrong arguments or
	// a command that failed, belongs in that text. An error stops the agent; text returned with it is kept
	// as the call's result.
	Run(ctx context.Context, call Call) (string, error)
}

// ToolSpec describes a Tool to the model.
type ToolSpec struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Parameters is the JSON Schema of the arguments.
	Parameters json.RawMessage `json:"parameters"`
}

// ErrStepLimit stops an agent that has used up its MaxSteps.
var ErrStepLimit = errors.New("step limit reached")

// Agent is one conversation with a model. It is not safe for concurrent use.
type Agent struct {
	Model Model
	Tools []Tool
	// History is the conversation so far, usually starting with a system message. However Run ends, every
	// call in History has a result, so Run can be called again.
	History []Message
	// MaxSteps bounds the model calls of one Run. Zero sets no bound.
	MaxSteps int
	// Window is the model's context window in tokens. Near it, or at an OverflowError, Run shrinks History: old
	// results first, then old turns, which the Model is asked to summarise. The task stays. Zero means unknown.
	Window int
	// Steer, if set, returns what the user has written since it was last called. Run calls it before each model call
	// and between tool calls. Once it returns messages, the reply's other calls are not run, and the model reads them.
	Steer func(ctx context.Context) []Message

	capacity capacity
}

// Run adds the task to the conversation and works until the model answers without calling a tool. The model is
// asked to continue an answer that was cut. Run stops early with ErrStepLimit, ErrCut, the cause of ctx, or the error
// of the Model or a Tool. An empty task goes on from where History ends.
func (a *Agent) Run(ctx context.Context, task string) (string, error) {
	specs := make([]ToolSpec, len(a.Tools))
	for i, tool := range a.Tools {
		specs[i] = tool.Spec()
	}
	if task != "" {
		a.History = append(a.History, Message{Role: RoleUser, Text: task})
	}
	cut := cuts{answer: Answer(a.History)}
	for step := 0; ; step++ {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		if a.MaxSteps > 0 && step == a.MaxSteps {
			return "", fmt.Errorf("%w after %d model calls", ErrStepLimit, step)
		}
		a.History = append(a.History, a.steer(ctx)...)
		reply, err := a.nextReply(ctx, specs)
		if err != nil {
			return "", stopReason(ctx, err)
		}
		reply.Message.Role = RoleAssistant
		cut.add(a.History, reply)
		a.History = append(a.History, reply.Message)
		switch {
		case len(reply.Message.Calls) > 0:
			err = a.runCalls(ctx, reply, specs)
		case reply.Cut:
			a.History = append(a.History, Message{Role: RoleUser, Text: CutNotice})
		default:
			return cut.answer, nil
		}
		if err := cmp.Or(err, cut.check()); err != nil {
			return "", stopReason(ctx, err)
		}
	}
}

// runCalls runs a reply's calls in order, and gives each a result even when one of them stops the agent.
func (a *Agent) runCalls(ctx context.Context, reply Reply, specs []ToolSpec) error {
	var stop error
	var steering []Message
	for i, call := range reply.Message.Calls {
		if stop == nil {
			stop = ctx.Err()
		}
		if i > 0 && stop == nil && len(steering) == 0 {
			steering = a.steer(ctx)
		}
		var result Result
		switch {
		case len(steering) > 0:
			result.Text = "Not run: the user has sent a message, which follows. " +
				"Send this call again if it is still right."
		case stop != nil:
			result.Text = "Not run: the turn was stopped before this call."
		case reply.Cut && i == len(reply.Message.Calls)-1:
			result.Text = "Not run: your reply reached its length limit, so this call may be incomplete. " +
				"Send it again in smaller parts."
		default:
			result, stop = a.runCall(ctx, call, specs)
		}
		a.History = append(a.History,
			Message{Role: RoleTool, CallID: call.ID, Text: result.Text, Images: result.Images})
	}
	a.History = append(a.History, steering...)
	return stop
}

func (a *Agent) steer(ctx context.Context) []Message {
	if a.Steer == nil {
		return nil
	}
	return a.Steer(ctx)
}

func (a *Agent) runCall(ctx context.Context, call Call, specs []ToolSpec) (Result, error) {
	var names []string
	for i, spec := range specs {
		if spec.Name != call.Name {
			names = append(names, spec.Name)
			continue
		}
		result, err := runTool(ctx, a.Tools[i], call)
		switch {
		case result.Text != "":
		case err != nil:
			result.Text = fmt.Sprintf("Stopped, and may have had effects: %v", stopReason(ctx, err))
		default:
			// Some providers refuse an empty result.
			result.Text = "(no output)"
		}
		return result, err
	}
	known := strings.Join(names, ", ")
	return Result{Text: fmt.Sprintf("Error: there is no tool named %q. Your tools are: %s.", call.Name, known)}, nil
}

// stopReason prefers the reason why ctx ended to the errors that follow from it.
func stopReason(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
