package openai

import (
	"encoding/json"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
)

// assembly puts a reply together from the events of either API. It is all of a model.Decoder but Add.
type assembly struct {
	settings settings
	// history is the conversation that the reply continues.
	history []agent.Message

	text      answer
	reasoning strings.Builder
	refusal   strings.Builder
	calls     []*partialCall
	// writing is the call that was last added to.
	writing  *partialCall
	reported agent.Usage

	reasoningContent    strings.Builder
	hasReasoningContent bool
	hasReasoning        bool
	details             []*detail
	extra               json.RawMessage
	items               []json.RawMessage
	inCommentary        bool

	// begun is set once the model has started on its reply.
	begun   bool
	finish  string
	cut     bool
	failure *model.Error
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

func (a *assembly) addRefusal(text string) {
	a.size += len(text)
	a.refusal.WriteString(text)
}

// setFinish records a finish reason, if there is one.
func (a *assembly) setFinish(reason string) error {
	reason = strings.ToLower(reason)
	// Gemini names the filter after a colon.
	switch kind, _, _ := strings.Cut(reason, ":"); kind {
	case "", "null":
		return nil
	case "stop", "tool_calls", "function_call", "tool_use", "end_turn", "stop_sequence", "eos", "eos_token":
	case "length", "max_tokens", "max_output_tokens", "max_completion_tokens", "model_length":
		a.cut = true
	case "model_context_window_exceeded":
		if a.size == 0 {
			return model.WindowFullError(reason)
		}
		a.cut = true
	case "content_filter", "sensitive", "safety", "recitation", "prohibited_content", "blocklist", "spii",
		"content_filtered", "guardrail_intervened":
		return model.FilteredError()
	case "refusal":
		a.failure = model.RefusedError(a.text.text.String())
	case "error", "abort", "aborted", "network_error", "insufficient_system_resource":
		// The error's message may be in an event that is still to come.
		a.failure = model.TransientError("ended the reply with an error", reason, model.ManyRetries)
	default:
		if strings.Contains(reason, "malformed_function_call") {
			a.failure = model.TransientError("could not read the model's call", reason, model.FewRetries)
		}
		// A reason that we do not know is no proof that a command is whole.
		a.cut = a.cut || len(a.calls) > 0
	}
	a.finish = reason
	return nil
}

// End implements model.Decoder. Some servers send a finish reason and no end marker, and others the reverse.
func (a *assembly) End(brokeOff error) error {
	switch {
	case brokeOff != nil && !a.cut && (a.finish == "" || a.unfinishedCall()):
		return brokeOff
	case a.refusal.Len() > 0:
		return model.RefusedError(a.refusal.String())
	case a.failure != nil:
		return a.failure
	case a.finish == "" && !a.cut && a.unfinishedCall():
		// A gateway sends the end marker even when the stream behind it broke.
		return model.ErrBrokeOff
	}
	return nil
}

// Progress implements model.Decoder.
func (a *assembly) Progress() model.Progress {
	return model.Progress{Begun: a.begun, Written: a.size, Opaque: a.opaqueSize, Calls: len(a.calls), Usage: a.reported}
}

// Message implements model.Decoder.
func (a *assembly) Message() (message agent.Message, cut bool) {
	// Some servers report stop or tool_calls whatever stopped the model, and close the arguments themselves.
	if a.settings.limit > 0 && a.reported.CompletionTokens == a.settings.limit {
		a.cut = true
	}
	kept := opaque{echo: echo{ExtraContent: a.extra}, Items: a.items}
	if a.hasReasoningContent {
		kept.ReasoningContent = new(a.reasoningContent.String())
	} else if a.hasReasoning && len(a.details) == 0 && a.settings.takesReasoning() {
		kept.Reasoning = a.reasoning.String()
	}
	if len(a.details) > 0 {
		kept.Digest = a.settings.plan.Digest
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
	return agent.Message{
		Role: agent.RoleAssistant, Text: text, Reasoning: a.reasoning.String() + thinking,
		Calls: a.finishedCalls(), Opaque: a.settings.encodeOpaque(kept),
	}, a.cut
}
