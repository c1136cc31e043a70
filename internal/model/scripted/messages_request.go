package scripted

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/agent"
)

// block is a part of a message in the Messages API.
type block struct {
	Type      string          `json:"type"`
	Text      *string         `json:"text,omitempty"`
	Thinking  *string         `json:"thinking,omitempty"`
	Signature string          `json:"signature,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	CallID    string          `json:"tool_use_id,omitempty"`
	Content   blocks          `json:"content,omitempty"`
	Source    *struct {
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	} `json:"source,omitempty"`
	Cache json.RawMessage `json:"cache_control,omitempty"`
}

// blocks may be written as a string, which stands for one text.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(b))
	}
	*b = blocks{{Type: "text"}}
	return json.Unmarshal(data, &(*b)[0].Text)
}

type messagesRequest struct {
	Model     string
	MaxTokens int `json:"max_tokens"`
	Stream    bool
	Thinking  json.RawMessage
	Tools     json.RawMessage
	System    blocks
	Messages  []struct {
		Role    agent.Role
		Content blocks
	}
}

// messagesReader follows a request of the Messages API from its start.
type messagesReader struct {
	request
	// binding stands for all that has been read except the thinking, as a signature does.
	binding prefixID
}

func readMessages(body []byte) (request, error) {
	var sent messagesRequest
	var tools struct{ Tools []struct{ Name string } }
	switch err := errors.Join(json.Unmarshal(body, &sent), json.Unmarshal(body, &tools)); {
	case err != nil:
		return request{}, err
	case sent.MaxTokens <= 0:
		return request{}, errors.New("max_tokens is missing")
	case len(sent.Messages) == 0 || sent.Messages[len(sent.Messages)-1].Role != agent.RoleUser:
		return request{}, errors.New("the last message must be the user's")
	}
	r := messagesReader{binding: prefixID{}.then(string(sent.Tools))}
	r.conversation.Model, r.prompt = sent.Model, []promptBlock{{content: string(sent.Tools)}}
	for _, tool := range tools.Tools {
		r.conversation.Tools = append(r.conversation.Tools, tool.Name)
	}
	if err := r.addMessage(agent.RoleSystem, sent.System); err != nil {
		return request{}, fmt.Errorf("system.%w", err)
	}
	// Other thinking makes the cache miss the messages, and not what comes before them.
	r.prompt = append(r.prompt, promptBlock{content: string(sent.Thinking)})
	for i, message := range sent.Messages {
		if err := r.addMessage(message.Role, message.Content); err != nil {
			return request{}, fmt.Errorf("messages.%d.content.%w", i, err)
		}
	}
	r.writer = messagesWriter{model: sent.Model, stream: sent.Stream, binding: r.binding}
	return r.request, nil
}

// addMessage makes a message of each result and of each of the user's texts, as they were before a client joined them.
func (r *messagesReader) addMessage(role agent.Role, content blocks) error {
	binding, messages := r.binding, &r.conversation.Messages
	for i, b := range content {
		r.addToPrompt(role, b)
		switch last := len(*messages) - 1; {
		case b.Type == "tool_result":
			*messages = append(*messages, agent.Message{Role: agent.RoleTool, CallID: b.CallID})
		case i == 0, (*messages)[last].Role != role, role == agent.RoleUser && b.Type == "text":
			*messages = append(*messages, agent.Message{Role: role})
		}
		if err := b.addTo(&(*messages)[len(*messages)-1], binding); err != nil {
			return fmt.Errorf("%d: %w", i, err)
		}
	}
	return nil
}

func (r *messagesReader) addToPrompt(role agent.Role, b block) {
	marked := b.Cache != nil
	b.Cache = nil
	encoded, _ := json.Marshal(b) // It has been decoded.
	content := string(role) + string(encoded)
	r.prompt = append(r.prompt, promptBlock{content: content, marked: marked})
	if b.Type != "thinking" {
		r.binding = r.binding.then(content)
	}
}

// addTo checks the block and adds it to a message, which follows what binding stands for.
func (b block) addTo(message *agent.Message, binding prefixID) error {
	switch {
	case b.Type == "text" && b.Text != nil && strings.TrimSpace(*b.Text) != "":
		message.Text += *b.Text
	case b.Type == "image" && b.Source != nil:
		message.Images = append(message.Images, agent.Image{MediaType: b.Source.MediaType, Data: b.Source.Data})
	case b.Type == "tool_use" && strings.HasPrefix(string(b.Input), "{"):
		message.Calls = append(message.Calls, agent.Call{ID: b.ID, Name: b.Name, Arguments: string(b.Input)})
	case b.Type == "thinking" && b.Thinking != nil && b.Cache == nil:
		if b.Signature != sign(binding, *b.Thinking) {
			return errors.New("invalid `signature` in `thinking` block, which is bound to another conversation")
		}
		message.Reasoning += *b.Thinking
	case b.Type == "tool_result":
		for _, part := range b.Content {
			if err := part.addTo(message, binding); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("this block of type %q is empty, malformed or unknown", b.Type)
	}
	return nil
}

func sign(binding prefixID, thinking string) string { return fmt.Sprintf("%x", binding.then(thinking)) }
