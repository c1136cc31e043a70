package scripted

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
)

// readChat reads a request of the Chat Completions API. It may have marks for the cache, as OpenRouter takes them.
func readChat(body []byte) (request, error) {
	var sent openai.ChatCompletionRequest
	var raw struct {
		Tools    json.RawMessage
		Messages []struct{ Content json.RawMessage }
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return request{}, err
	}
	_ = json.Unmarshal(body, &raw) // It has just been read with stricter types.
	r := request{
		conversation: Conversation{Model: sent.Model},
		prompt:       []promptBlock{{content: string(raw.Tools)}},
		writer: chatWriter{
			model: sent.Model, stream: sent.Stream,
			withUsage: sent.StreamOptions != nil && sent.StreamOptions.IncludeUsage,
		},
	}
	for _, tool := range sent.Tools {
		if tool.Function != nil {
			r.conversation.Tools = append(r.conversation.Tools, tool.Function.Name)
		}
	}
	for i, m := range sent.Messages {
		message, err := messageOfChat(m)
		if err != nil {
			return request{}, fmt.Errorf("messages[%d]: %w", i, err)
		}
		r.conversation.Messages = append(r.conversation.Messages, message)
		r.prompt = append(r.prompt, promptBlock{
			content: fmt.Sprint(message),
			marked:  bytes.Contains(raw.Messages[i].Content, []byte(`"cache_control":`)),
		})
	}
	return r, nil
}

func messageOfChat(sent openai.ChatCompletionMessage) (agent.Message, error) {
	message := agent.Message{Role: agent.Role(sent.Role), Text: sent.Content, CallID: sent.ToolCallID}
	for _, part := range sent.MultiContent {
		message.Text += part.Text
		if part.ImageURL == nil {
			continue
		}
		mediaType, encoded, inline := strings.Cut(strings.TrimPrefix(part.ImageURL.URL, "data:"), ";base64,")
		data, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || !inline || message.Role != agent.RoleUser {
			return message, errors.New("a picture must be a data: URL in a user's message")
		}
		message.Images = append(message.Images, agent.Image{MediaType: mediaType, Data: data})
	}
	for _, call := range sent.ToolCalls {
		message.Calls = append(message.Calls, agent.Call{
			ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments,
		})
	}
	return message, nil
}
