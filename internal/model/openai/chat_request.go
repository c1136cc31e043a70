package openai

import (
	"encoding/json"
	"slices"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/history"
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
	CacheKey            string                `json:"prompt_cache_key,omitempty"`
	chatReasoning
}

type chatMessage struct {
	Role       agent.Role      `json:"role"`
	Content    json.RawMessage `json:"content,omitempty"`
	ToolCalls  []chatCall      `json:"tool_calls,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
	echo
}

type chatCall struct {
	openai.ToolCall
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

func (s settings) chatRequest(req agent.Request) chatRequest {
	out := chatRequest{Model: s.model, Temperature: s.temperature, Stream: true}
	out.CacheKey, out.chatReasoning = s.cache.sentKey(), s.chatReasoning()
	if s.limitName == "max_tokens" {
		out.MaxTokens = s.limit
	} else {
		out.MaxCompletionTokens = s.limit
	}
	if !s.noStreamOptions {
		out.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	out.Messages = s.chatMessages(req.Messages)
	for _, tool := range req.Tools {
		out.Tools = append(out.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: new(functionOf(tool))})
	}
	return out
}

// chatMessage encodes the message at an index. It must come out the same as the history grows, except for a cache's
// mark, or the providers' caches would miss.
func (s settings) chatMessage(index int, message agent.Message) chatMessage {
	out := chatMessage{Role: message.Role, ToolCallID: message.CallID}
	out.Content = s.cache.content(index, history.Text(message), message.Images)
	if message.Role != agent.RoleAssistant {
		return out
	}
	out.echo = s.decodeOpaque(message.Opaque).echo
	if index < s.plan.From {
		out.ReasoningDetails = nil
	}
	switch {
	case s.noReasoning:
		out.ReasoningContent, out.Reasoning = nil, ""
	case s.needsReasoning && out.ReasoningContent == nil:
		out.ReasoningContent = new("")
	}
	for _, call := range message.Calls {
		out.ToolCalls = append(out.ToolCalls, chatCall{
			ToolCall: openai.ToolCall{
				ID:       call.ID,
				Type:     openai.ToolTypeFunction,
				Function: openai.FunctionCall{Name: history.Name(call), Arguments: history.Arguments(call)},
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
