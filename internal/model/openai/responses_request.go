package openai

import (
	"encoding/json"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/history"
)

// inputItem is a message, a call or a call's result in the Responses API.
type inputItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id,omitempty"`
	Role      agent.Role      `json:"role,omitempty"`
	Phase     string          `json:"phase,omitempty"`
	Status    string          `json:"status,omitempty"`
	Content   []inputPart     `json:"content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
}

type inputPart struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"`
	ImageURL string  `json:"image_url,omitempty"`
	Detail   string  `json:"detail,omitempty"`
}

func (s settings) responsesRequest(req agent.Request) openai.CreateResponseRequest {
	out := openai.CreateResponseRequest{Model: s.model, MaxOutputTokens: s.limit, Store: new(false), Stream: true}
	if !s.noInclude {
		// The server keeps nothing, so the reasoning has to travel with the history.
		out.Include = []openai.ResponseInclude{openai.ResponseIncludeReasoningEncryptedContent}
	}
	out.PromptCacheKey = s.cache.sentKey()
	if s.effort != "" {
		out.Reasoning = &openai.ResponseReasoning{Effort: string(s.effort)}
	}
	if s.temperature != nil {
		out.Temperature = new(float32(*s.temperature))
	}
	for _, spec := range req.Tools {
		tool := openai.NewResponseFunctionTool(functionOf(spec))
		// go-openai leaves false out. This API then takes the schema as strict, and every argument as required.
		tool.Parameters["strict"] = false
		out.Tools = append(out.Tools, tool)
	}
	input := make([]json.RawMessage, 0, len(req.Messages))
	for _, message := range req.Messages {
		input = append(input, s.inputItems(message)...)
	}
	out.Input = input
	return out
}

func (s settings) inputItems(message agent.Message) []json.RawMessage {
	if message.Role == agent.RoleTool {
		result := inputItem{Type: "function_call_output", CallID: message.CallID, Output: callOutput(message)}
		return []json.RawMessage{encode(result)}
	}
	if items := replayed(s.decodeOpaque(message.Opaque).Items, message); len(items) > 0 {
		return items
	}
	var items []json.RawMessage
	if text := history.Text(message); text != "" {
		item := messageItem(message.Role, text)
		item.Content = append(item.Content, inputImages(message.Images)...)
		items = append(items, encode(item))
	}
	for _, call := range message.Calls {
		items = append(items, callItem("", call))
	}
	return items
}

// replayed returns a reply's items in their order, with the reasoning as it came. It returns nil if the message
// has been changed and no longer matches them.
// No other kind of item passes, since a history may come from a container.
func replayed(stored []json.RawMessage, message agent.Message) []json.RawMessage {
	var items []json.RawMessage
	var said spoken
	calls, end := message.Calls, 0
	for _, raw := range stored {
		var item outputItem
		if json.Unmarshal(raw, &item) != nil {
			return nil
		}
		switch {
		// Without its content, a reasoning item refers to something that the server has not stored.
		case item.Type == "reasoning" && (item.Encrypted != "" || len(item.Content) > 0):
			items = append(items, raw)
		case item.Type == "message":
			out := messageItem(agent.RoleAssistant, item.text())
			out.ID, out.Phase, out.Status = item.ID, item.Phase, "completed"
			said.add(item)
			items = append(items, encode(out))
			end = len(items)
		case item.Type == "function_call" && len(calls) > 0:
			items, calls = append(items, callItem(item.ID, calls[0])), calls[1:]
			end = len(items)
		}
	}
	// Earlier versions stored the commentary as a part of the text.
	if len(calls) > 0 || message.Text != said.answer() && message.Text != said.all {
		return nil
	}
	// The server refuses a reasoning item that nothing follows.
	return items[:end]
}

func messageItem(role agent.Role, text string) inputItem {
	kind := "input_text"
	if role == agent.RoleAssistant {
		kind = "output_text"
	}
	return inputItem{Type: "message", Role: role, Content: []inputPart{{Type: kind, Text: &text}}}
}

func callItem(id string, call agent.Call) json.RawMessage {
	return encode(inputItem{
		Type: "function_call", ID: id, CallID: call.ID,
		Name: history.Name(call), Arguments: history.Arguments(call),
	})
}
