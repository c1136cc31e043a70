package openai

import (
	"encoding/json"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/loosejson"
)

const opaqueVersion = 1

// opaque is the stored form of agent.Message.Opaque and agent.Call.Opaque.
type opaque struct {
	Version int    `json:"v"`
	Origin  string `json:"origin"`
	echo
	// Digest is that of the request, if ReasoningDetails are bound to it.
	Digest string `json:"digest,omitempty"`
	// Items is the output of a reply of the Responses API.
	Items []json.RawMessage `json:"items,omitempty"`
}

// echo is the fields of a chat message that go back as they came.
type echo struct {
	Reasoning        string            `json:"reasoning,omitempty"`
	ReasoningContent *string           `json:"reasoning_content,omitempty"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage   `json:"extra_content,omitempty"`
}

func (s settings) encodeOpaque(o opaque) json.RawMessage {
	if o.ReasoningContent == nil && len(o.Reasoning)+len(o.ReasoningDetails)+len(o.ExtraContent)+len(o.Items) == 0 {
		return nil
	}
	o.Version, o.Origin = opaqueVersion, s.origin
	return encode(o)
}

// decodeOpaque returns nothing for what another provider or API wrote.
func (s settings) decodeOpaque(data json.RawMessage) opaque {
	// Most messages have none, and all are encoded again at every step.
	if len(data) == 0 {
		return opaque{}
	}
	var o opaque
	if json.Unmarshal(data, &o) != nil || o.Version != opaqueVersion || o.Origin != s.origin {
		return opaque{}
	}
	return o
}

// storedDigest is a signed.Stored.
func (s settings) storedDigest(message agent.Message) (digest string, signed bool) {
	o := s.decodeOpaque(message.Opaque)
	return o.Digest, len(o.ReasoningDetails) > 0
}

// takesReasoning reports whether a reply's reasoning field goes back. Ollama and vLLM put it into the prompt. Hosted
// services that write the field have other ways, and some refuse it.
func (s settings) takesReasoning() bool { return s.provider == model.Ollama || s.provider == "" }

// detail is a block of OpenRouter's reasoning_details. A stream brings it in pieces with the signature last,
// and the signature holds only for the whole text.
type detail struct {
	fields map[string]json.RawMessage
	text   strings.Builder
}

// textField names the field that comes in pieces, or is "" for a block that comes whole.
func textField(fields map[string]json.RawMessage) string {
	switch string(fields["type"]) {
	case `"reasoning.text"`:
		return "text"
	case `"reasoning.summary"`:
		return "summary"
	}
	return ""
}

func (a *assembly) addDetail(piece map[string]json.RawMessage, whole bool) {
	name := textField(piece)
	var text string
	_ = json.Unmarshal(piece[name], &text) // A piece need not have any.
	n := len(a.details)
	if whole || n == 0 || !a.details[n-1].continuedBy(piece, text) {
		a.details = append(a.details, &detail{fields: map[string]json.RawMessage{}})
		a.opaqueSize += len("{},")
	}
	block := a.details[len(a.details)-1]
	block.text.WriteString(text)
	a.opaqueSize += len(text)
	for key, value := range piece {
		if old, ok := block.fields[key]; !ok || !loosejson.Present(old) && loosejson.Present(value) {
			block.fields[key] = value
			a.opaqueSize += len(key) + len(value)
		}
	}
}

func (b *detail) continuedBy(piece map[string]json.RawMessage, text string) bool {
	for _, key := range []string{"type", "index", "id", "signature"} {
		next, kept := piece[key], b.fields[key]
		if loosejson.Present(next) && loosejson.Present(kept) && string(next) != string(kept) {
			return false
		}
	}
	signed := loosejson.Present(b.fields["signature"])
	return textField(piece) != "" && (text == "" || !signed || loosejson.Present(piece["signature"]))
}

func (b *detail) joined() json.RawMessage {
	if b.text.Len() > 0 {
		b.fields[textField(b.fields)] = encode(b.text.String())
	}
	return encode(b.fields)
}
