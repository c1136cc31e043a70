package anthropic

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/effort"
	"github.com/nestbox/nestbox/internal/model/history"
	"github.com/nestbox/nestbox/internal/model/promptcache"
)

// The types of blocks.
const (
	textBlock     = "text"
	imageBlock    = "image"
	callBlock     = "tool_use"
	resultBlock   = "tool_result"
	thinkingBlock = "thinking"
	redactedBlock = "redacted_thinking"
)

type request struct {
	Model       string       `json:"model"`
	MaxTokens   int          `json:"max_tokens"`
	Stream      bool         `json:"stream"`
	Temperature *float64     `json:"temperature,omitempty"`
	Thinking    *thinking    `json:"thinking,omitempty"`
	Output      outputConfig `json:"output_config,omitzero"`
	Tools       []tool       `json:"tools,omitempty"`
	System      []block      `json:"system,omitempty"`
	Messages    []message    `json:"messages"`
}

type outputConfig struct {
	Effort effort.Level `json:"effort"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
}

type message struct {
	Role    agent.Role `json:"role"`
	Content []block    `json:"content"`
}

// block is a part of a message. Its Type says which fields it has.
type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	// Thinking has to be sent even if it is empty.
	Thinking  *string              `json:"thinking,omitempty"`
	Signature string               `json:"signature,omitempty"`
	Data      string               `json:"data,omitempty"`
	ID        string               `json:"id,omitempty"`
	Name      string               `json:"name,omitempty"`
	Input     json.RawMessage      `json:"input,omitempty"`
	CallID    string               `json:"tool_use_id,omitempty"`
	Content   []block              `json:"content,omitempty"`
	Source    *imageSource         `json:"source,omitempty"`
	Cache     *promptcache.Control `json:"cache_control,omitempty"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

func (b block) isThinking() bool { return b.Type == thinkingBlock || b.Type == redactedBlock }

func (s settings) request(req agent.Request) request {
	out := request{
		Model: s.model, MaxTokens: s.limit, Stream: true,
		Temperature: s.temperature, Thinking: s.thinking, Output: outputConfig{Effort: s.effort},
	}
	for _, spec := range req.Tools {
		out.Tools = append(out.Tools, tool{spec.Name, spec.Description, history.Schema(spec)})
	}
	marks := promptcache.Marks(req)
	for i, m := range req.Messages {
		blocks := s.blocksOf(m)
		if i < s.plan.From {
			blocks = slices.DeleteFunc(blocks, block.isThinking)
		}
		if last := &blocks[len(blocks)-1]; marks[i] && !s.noCache && !last.isThinking() {
			last.Cache = promptcache.Mark()
		}
		out.add(m.Role, blocks)
	}
	out.endWithUser()
	if s.wholeTurns && !out.turnHasThinking() {
		out.Thinking = nil
	}
	return out
}

// add appends the blocks of a message. The API has only two roles, which take turns.
func (r *request) add(role agent.Role, blocks []block) {
	switch last := len(r.Messages) - 1; {
	case role == agent.RoleSystem && last < 0:
		r.System = append(r.System, blocks...)
	case role == agent.RoleAssistant:
		r.endWithUser()
		r.Messages = append(r.Messages, message{Role: role, Content: blocks})
	case last >= 0 && r.Messages[last].Role == agent.RoleUser:
		r.Messages[last].Content = append(r.Messages[last].Content, blocks...)
	default:
		r.Messages = append(r.Messages, message{Role: agent.RoleUser, Content: blocks})
	}
}

// endWithUser gives the model something to reply to where the history has nothing.
func (r *request) endWithUser() {
	if last := len(r.Messages) - 1; last < 0 || r.Messages[last].Role != agent.RoleUser {
		r.add(agent.RoleUser, []block{{Type: textBlock, Text: "Go on."}})
	}
}

// turnHasThinking reports whether the replies since the user last spoke, if there are any, start with thinking.
func (r *request) turnHasThinking() bool {
	has := true
	for _, m := range slices.Backward(r.Messages) {
		if m.Role == agent.RoleAssistant {
			has = m.Content[0].isThinking()
		} else if m.Content[0].Type != resultBlock {
			break
		}
	}
	return has
}

// blocksOf returns at least one block that is not thinking.
func (s settings) blocksOf(m agent.Message) []block {
	var blocks []block
	if text := history.Text(m); text != "" {
		blocks = append(blocks, block{Type: textBlock, Text: text})
	}
	for _, image := range m.Images {
		source := &imageSource{Type: "base64", MediaType: image.MediaType, Data: image.Data}
		blocks = append(blocks, block{Type: imageBlock, Source: source})
	}
	for _, call := range m.Calls {
		blocks = append(blocks, blockOfCall(call))
	}
	if m.Role == agent.RoleTool {
		return []block{{Type: resultBlock, CallID: wireID(m.CallID), Content: blocks}}
	}
	return s.stored(m).restore(m, blocks)
}

func blockOfCall(call agent.Call) block {
	input := json.RawMessage(history.Arguments(call))
	return block{Type: callBlock, ID: wireID(call.ID), Name: history.Name(call), Input: input}
}

// wireID escapes what the API refuses in an ID, such as the punctuation in one from another provider.
func wireID(id string) string {
	var out strings.Builder
	for _, c := range []byte(id) {
		if c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "-%02x", c)
		}
	}
	return out.String()
}
