package scripted

import (
	"encoding/json"
	"net/http"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
)

const chatID = "chatcmpl-scripted"

// chatWriter answers in the Chat Completions protocol.
type chatWriter struct {
	model             string
	stream, withUsage bool
}

// chatUsage stands in for go-openai's type, which has no cache writes.
type chatUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	Details    struct {
		Read    int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details,omitzero"`
}

func (c chatWriter) write(w http.ResponseWriter, turn Turn, u agent.Usage) {
	usage := &chatUsage{Prompt: u.PromptTokens, Completion: u.CompletionTokens, Total: u.TotalTokens}
	usage.Details.Read, usage.Details.Written = u.CachedTokens, u.CacheWriteTokens
	if c.stream {
		c.writeStream(w, choiceOf(turn), usage)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(struct {
		openai.ChatCompletionResponse
		Usage *chatUsage `json:"usage"`
	}{openai.ChatCompletionResponse{
		ID: chatID, Object: "chat.completion", Model: c.model, Choices: []openai.ChatCompletionChoice{choiceOf(turn)},
	}, usage})
}

func choiceOf(turn Turn) openai.ChatCompletionChoice {
	choice := openai.ChatCompletionChoice{
		Message: openai.ChatCompletionMessage{
			Role: openai.ChatMessageRoleAssistant, Content: turn.Text, ReasoningContent: turn.Thinking,
			Refusal: turn.Refusal,
		},
		FinishReason: openai.FinishReasonStop,
	}
	for _, call := range turn.Calls {
		choice.FinishReason = openai.FinishReasonToolCalls
		choice.Message.ToolCalls = append(choice.Message.ToolCalls, openai.ToolCall{
			ID: call.ID, Type: openai.ToolTypeFunction,
			Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments},
		})
	}
	if turn.Cut {
		choice.FinishReason = openai.FinishReasonLength
	}
	return choice
}

func (c chatWriter) writeStream(w http.ResponseWriter, whole openai.ChatCompletionChoice, usage *chatUsage) {
	send := func(choices []openai.ChatCompletionStreamChoice, usage *chatUsage) {
		data, _ := json.Marshal(struct {
			openai.ChatCompletionStreamResponse
			Usage *chatUsage `json:"usage,omitempty"`
		}{openai.ChatCompletionStreamResponse{
			ID: chatID, Object: "chat.completion.chunk", Model: c.model, Choices: choices,
		}, usage})
		writeEvent(w, "", data)
	}
	for _, delta := range deltas(whole.Message) {
		send([]openai.ChatCompletionStreamChoice{{Delta: delta}}, nil)
	}
	send([]openai.ChatCompletionStreamChoice{{FinishReason: whole.FinishReason}}, nil)
	if c.withUsage {
		send([]openai.ChatCompletionStreamChoice{}, usage)
	}
	writeEvent(w, "", []byte("[DONE]"))
}

func deltas(message openai.ChatCompletionMessage) []openai.ChatCompletionStreamChoiceDelta {
	out := []openai.ChatCompletionStreamChoiceDelta{
		{Role: message.Role, ReasoningContent: message.ReasoningContent, Refusal: message.Refusal},
	}
	addCall := func(index int, call openai.ToolCall) {
		call.Index, call.Type = &index, openai.ToolTypeFunction
		out = append(out, openai.ChatCompletionStreamChoiceDelta{ToolCalls: []openai.ToolCall{call}})
	}
	for _, piece := range pieces(message.Content) {
		out = append(out, openai.ChatCompletionStreamChoiceDelta{Content: piece})
	}
	for i, call := range message.ToolCalls {
		addCall(i, openai.ToolCall{ID: call.ID, Function: openai.FunctionCall{Name: call.Function.Name}})
		for _, piece := range pieces(call.Function.Arguments) {
			addCall(i, openai.ToolCall{Function: openai.FunctionCall{Arguments: piece}})
		}
	}
	return out
}
