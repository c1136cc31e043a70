package openai

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/loosejson"
)

// chunk is one event of a chat stream, or a whole reply that was not streamed. go-openai's own type drops fields
// that we need.
type chunk struct {
	Choices []struct {
		Delta        *delta          `json:"delta"`
		Message      *delta          `json:"message"`
		FinishReason string          `json:"finish_reason"`
		Usage        *reportedUsage  `json:"usage"`
		Error        json.RawMessage `json:"error"`
		// NativeReason is the finish reason as OpenRouter got it from the model's provider.
		NativeReason loosejson.String `json:"native_finish_reason"`
	} `json:"choices"`
	Usage *reportedUsage `json:"usage"`
	Groq  struct {
		Usage *reportedUsage `json:"usage"`
	} `json:"x_groq"`
	// Timings is where llama.cpp counts cached tokens.
	Timings struct {
		Cached int `json:"cache_n"`
	} `json:"timings"`
	Error                json.RawMessage `json:"error"`
	Message, Msg, Detail json.RawMessage
}

// hasErrorMessage reports whether the chunk is an error in one of the shapes that have no "error" field.
func (c chunk) hasErrorMessage() bool {
	return loosejson.Present(c.Message) || loosejson.Present(c.Msg) || loosejson.Present(c.Detail)
}

type delta struct {
	Content          content                      `json:"content"`
	Refusal          string                       `json:"refusal"`
	Reasoning        loosejson.String             `json:"reasoning"`
	ReasoningContent *string                      `json:"reasoning_content"`
	ReasoningDetails []map[string]json.RawMessage `json:"reasoning_details"`
	ExtraContent     json.RawMessage              `json:"extra_content"`
	ToolCalls        []callDelta                  `json:"tool_calls"`
}

// content is a string, or Mistral's list of text and thinking parts.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Text     string
		Thinking content
	}
	err := json.Unmarshal(data, &parts)
	var text, thinking bytes.Buffer
	for _, part := range parts {
		text.WriteString(part.Text)
		thinking.WriteString(part.Thinking.text)
	}
	c.text, c.thinking = text.String(), thinking.String()
	return err
}

// chatDecoder reads a reply of the Chat Completions API.
type chatDecoder struct{ *assembly }

// Add never reports a last event, since the usage comes after the finish reason.
func (d chatDecoder) Add(event model.Event) (last bool, err error) {
	return false, d.addChunk(event.Data)
}

func (a *assembly) addChunk(data []byte) error {
	var next chunk
	if err := json.Unmarshal(data, &next); err != nil {
		if bytes.HasPrefix(data, []byte("[")) && bytes.Contains(data, []byte(`"error"`)) {
			return model.ReportedError(data)
		}
		return model.UnreadableError(data, err, a.begun)
	}
	a.report(cmp.Or(next.Usage, next.Groq.Usage))
	a.report(&reportedUsage{Cached: next.Timings.Cached})
	switch {
	case loosejson.Present(next.Error):
		return model.ReportedError(data)
	case len(next.Choices) > 0:
	case next.Usage == nil && next.hasErrorMessage():
		return model.ReportedError(data)
	default:
		return nil
	}
	a.begun = true
	choice := next.Choices[0]
	a.report(choice.Usage)
	switch {
	case loosejson.Present(choice.Error):
		return model.ReportedError(choice.Error)
	case choice.Delta != nil:
		a.addDelta(choice.Delta, false)
	// After deltas, a whole message only repeats them.
	case choice.Message != nil && a.size == 0:
		a.addDelta(choice.Message, true)
	}
	if choice.NativeReason == "refusal" {
		return a.setFinish("refusal")
	}
	return a.setFinish(choice.FinishReason)
}

func (a *assembly) addDelta(part *delta, whole bool) {
	reasoning := string(part.Reasoning)
	a.hasReasoning = a.hasReasoning || reasoning != ""
	if text := part.ReasoningContent; text != nil {
		a.hasReasoningContent = true
		a.reasoningContent.WriteString(*text)
		reasoning = cmp.Or(*text, reasoning)
	}
	a.addReasoning(reasoning + part.Content.thinking)
	a.addText(part.Content.text)
	a.addRefusal(part.Refusal)
	for _, piece := range part.ReasoningDetails {
		a.addDetail(piece, whole)
	}
	a.keepExtra(&a.extra, part.ExtraContent)
	for _, piece := range part.ToolCalls {
		if len(a.calls) <= model.MaxCalls {
			a.addCall(piece, whole)
		}
	}
}

// keepExtra keeps the latest extra_content, but never gives up a signature for a value without one.
func (a *assembly) keepExtra(kept *json.RawMessage, next json.RawMessage) {
	signature := []byte("thought_signature")
	if loosejson.Present(next) && (bytes.Contains(next, signature) || !bytes.Contains(*kept, signature)) {
		a.opaqueSize += len(next) - len(*kept)
		*kept = next
	}
}
