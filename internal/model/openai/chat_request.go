package openai

import (
	"encoding/json"
	"slices"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
)

// foreignSignature is the placeholder that Gemini accepts on a call that it did not make.
const foreignSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// chatRequest stands in for go-openai's type, which drops a temperature of 0 and an empty reasoning_content,
// and has no place for the other opaque fields.
type chatRequest struct {
	Model               string                `json:"model"`
	Tools               []openai.Tool         `json:"tools,omitempty"`
	Messages            []chatMessage         `json:"messages"`
	MaxTokens           int                   `json:"max_tokens,omitempty"`
	MaxCompletionTokens int                   `json:"max_completion_tokens,omitempty"`
	Temperature         *float64              `json:"temperature,omitempty"`
	Stream              bool                  `json:"stream"`
	StreamOptions       *openai.StreamOptions `json:"stream_options,omitempty"`
}

type chatMessage struct {
	Role       agent.Role `json:"role"`
	Content    string     `json:"content,omitempty"`
	ToolCalls  []chatCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	echo
}

type chatCall struct {
	openai.ToolCall
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

func (s settings) chatRequest(req agent.Request) chatRequest {
	out := chatRequest{Model: s.model, Temperature: s.temperature, Stream: true}
	if s.limitName == "max_tokens" {
		out.MaxTokens = s.limit
	} else {
		out.MaxCompletionTokens = s.limit
	}
	if !s.noStreamOptions {
		out.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	for _, message := range req.Messages {
		out.Messages = append(out.Messages, s.chatMessage(message))
	}
	for _, tool := range req.Tools {
		out.Tools = append(out.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: new(functionOf(tool))})
	}
	return out
}

// chatMessage must not depend on the message's place in the history, or the providers' caches would miss.
func (s settings) chatMessage(message agent.Message) chatMessage {
	out := chatMessage{Role: message.Role, Content: textOf(message), ToolCallID: message.CallID}
	if message.Role != agent.RoleAssistant {
		return out
	}
	out.echo = s.decodeOpaque(message.Opaque).echo
	switch {
	case s.noReasoning:
		out.ReasoningContent = nil
	case s.needsReasoning && out.ReasoningContent == nil:
		out.ReasoningContent = new("")
	}
	for _, call := range message.Calls {
		out.ToolCalls = append(out.ToolCalls, chatCall{
			ToolCall: openai.ToolCall{
				ID:       call.ID,
				Type:     openai.ToolTypeFunction,
				Function: openai.FunctionCall{Name: nameOf(call), Arguments: asObject(call.Arguments)},
			},
			ExtraContent: s.decodeOpaque(call.Opaque).ExtraContent,
		})
	}
	signed := out.ExtraContent != nil ||
		slices.ContainsFunc(out.ToolCalls, func(c chatCall) bool { return c.ExtraContent != nil })
	if s.signed && !signed && len(out.ToolCalls) > 0 {
		out.ToolCalls[0].ExtraContent = json.RawMessage(foreignSignature)
	}
	return out
}
