package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
)

// The writers in this file ignore write errors: one means that the client has gone, and nobody is left to tell.

const (
	bytesPerToken = 4
	// piecesPerText is how many chunks a text is spread over, so that clients have to assemble it.
	piecesPerText = 3
)

func completion(c Conversation, turn Turn) openai.ChatCompletionResponse {
	choice := openai.ChatCompletionChoice{
		Message:      openai.ChatCompletionMessage{Role: openai.ChatMessageRoleAssistant, Content: turn.Text},
		FinishReason: openai.FinishReasonStop,
	}
	for i, call := range turn.Calls {
		choice.FinishReason = openai.FinishReasonToolCalls
		choice.Message.ToolCalls = append(choice.Message.ToolCalls, openai.ToolCall{
			ID:       cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", len(c.Messages), i)),
			Type:     openai.ToolTypeFunction,
			Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments},
		})
	}
	written := tokens(agent.Message{Text: turn.Text, Calls: turn.Calls})
	total := cmp.Or(turn.Tokens, tokens(c.Messages...)+written)
	if turn.Tokens != 0 {
		written = min(written, total/2)
	}
	return openai.ChatCompletionResponse{
		ID:      "chatcmpl-scripted",
		Object:  "chat.completion",
		Model:   c.Model,
		Choices: []openai.ChatCompletionChoice{choice},
		Usage:   openai.Usage{PromptTokens: total - written, CompletionTokens: written, TotalTokens: total},
	}
}

func tokens(messages ...agent.Message) int {
	size := 0
	for _, message := range messages {
		size += len(message.Text)
		for _, call := range message.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	return len(messages) + size/bytesPerToken
}

func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	body := openai.ErrorResponse{Error: &openai.APIError{Message: message, Type: "scripted_error"}}
	_ = json.NewEncoder(w).Encode(body)
}

func writeWhole(w http.ResponseWriter, whole openai.ChatCompletionResponse) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(whole)
}

func writeStream(w http.ResponseWriter, whole openai.ChatCompletionResponse, withUsage bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(choices []openai.ChatCompletionStreamChoice, usage *openai.Usage) {
		data, _ := json.Marshal(openai.ChatCompletionStreamResponse{
			ID: whole.ID, Object: "chat.completion.chunk", Model: whole.Model, Choices: choices, Usage: usage,
		})
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	for _, delta := range deltas(whole.Choices[0].Message) {
		send([]openai.ChatCompletionStreamChoice{{Delta: delta}}, nil)
	}
	send([]openai.ChatCompletionStreamChoice{{FinishReason: whole.Choices[0].FinishReason}}, nil)
	if withUsage {
		send([]openai.ChatCompletionStreamChoice{}, &whole.Usage)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func deltas(message openai.ChatCompletionMessage) []openai.ChatCompletionStreamChoiceDelta {
	out := []openai.ChatCompletionStreamChoiceDelta{{Role: message.Role}}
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

// pieces splits text between characters, since JSON cannot carry half of one.
func pieces(text string) []string {
	runes := []rune(text)
	var out []string
	for piece := range slices.Chunk(runes, len(runes)/piecesPerText+1) {
		out = append(out, string(piece))
	}
	return out
}
