package model

import (
	"encoding/json"
	"strings"

	"github.com/nestbox/nestbox/agent"
)

// The bounds of one reply, far above what a model writes on purpose.
const (
	maxReplyBytes = 4 << 20
	maxCalls      = 1024
)

// assembly puts a reply together from the events of either protocol.
type assembly struct {
	text      answer
	reasoning strings.Builder
	calls     []*partialCall
	// writing is the call that was last added to.
	writing  *partialCall
	reported agent.Usage

	reasoningContent    strings.Builder
	hasReasoningContent bool
	details             []*detail
	extra               json.RawMessage
	items               []json.RawMessage

	// begun is set once the model has started on its reply.
	begun   bool
	finish  string
	cut     bool
	failure *Error
	// size counts the bytes that the model wrote, and opaqueSize what else is kept.
	size, opaqueSize int
}

func (a *assembly) addText(text string) {
	a.size += len(text)
	a.text.write(text)
}

func (a *assembly) addReasoning(text string) {
	a.size += len(text)
	a.reasoning.WriteString(text)
}

// garbled is the error for an event that cannot be read. After good ones it is a fault, not a wrong URL.
func (a *assembly) garbled(data []byte, err error) *Error {
	e := unreadable(data, err)
	if a.begun {
		e.remedy, e.retries = tryAgain, fewRetries
	}
	return e
}

// end takes in a finish reason, if there is one.
func (a *assembly) end(reason string) error {
	switch reason = strings.ToLower(reason); reason {
	case "", "null":
		return nil
	case "stop", "tool_calls", "function_call", "tool_use", "end_turn", "stop_sequence", "eos", "eos_token":
	case "length", "max_tokens", "max_output_tokens", "model_length":
		a.cut = true
	case "model_context_window_exceeded":
		if a.size == 0 {
			return &Error{what: "ended the reply", Message: reason, clues: reason}
		}
		a.cut = true
	case "content_filter", "sensitive", "safety":
		return &Error{what: "stopped the reply with its content filter", remedy: "Reword the task"}
	case "error", "abort", "aborted", "network_error", "insufficient_system_resource":
		// The error's words may be in an event that is still to come.
		a.failure = &Error{what: "ended the reply with an error", Message: reason, remedy: tryAgain, retries: manyRetries}
	default:
		if strings.Contains(reason, "malformed_function_call") {
			a.failure = &Error{what: "could not read the model's call", Message: reason, remedy: tryAgain, retries: fewRetries}
		}
		// A reason that we do not know is no proof that a command is whole.
		a.cut = a.cut || len(a.calls) > 0
	}
	a.finish = reason
	return nil
}

// check says whether a stream that came to its end holds a reply that can be acted on.
func (a *assembly) check() error {
	switch {
	case a.failure != nil:
		return a.failure
	case !a.begun:
		return &Error{what: "sent no reply", remedy: checkURL, retries: fewRetries}
	case a.finish == "" && !a.cut && a.unfinishedCall():
		// A gateway sends the end marker even when the stream behind it broke.
		return errBrokeOff
	}
	return nil
}

func (a *assembly) result(d dialect, req agent.Request) agent.Reply {
	// Some servers report tool_calls whatever stopped the model, and close the arguments themselves.
	if len(a.calls) > 0 && d.limit > 0 && a.reported.CompletionTokens == d.limit {
		a.cut = true
	}
	kept := opaque{echo: echo{ExtraContent: a.extra}, Items: a.items}
	if a.hasReasoningContent {
		kept.ReasoningContent = new(a.reasoningContent.String())
	}
	var summary strings.Builder
	for _, block := range a.details {
		kept.ReasoningDetails = append(kept.ReasoningDetails, block.joined())
		summary.WriteString(block.text.String())
	}
	if a.reasoning.Len() == 0 {
		a.reasoning.WriteString(summary.String())
	}
	text, thinking := a.text.close(a.reasoning.Len() == 0)
	return agent.Reply{
		Message: agent.Message{
			Role: agent.RoleAssistant, Text: text, Reasoning: a.reasoning.String() + thinking,
			Calls: a.finishedCalls(d, req.Messages), Opaque: d.seal(kept),
		},
		Usage: a.usage(req),
		Cut:   a.cut,
	}
}
