package anthropic

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
)

const opaqueVersion = 1

// opaque is the stored form of agent.Message.Opaque. Only a reply with thinking has one.
type opaque struct {
	Version int    `json:"v"`
	Origin  string `json:"origin"`
	// Digest is that of the request, to which the thinking is bound.
	Digest string `json:"digest"`
	// Blocks are the reply's, in their order. A call is there only to hold its place.
	Blocks []block `json:"blocks"`
}

func (s settings) store(blocks []block) json.RawMessage {
	if !slices.ContainsFunc(blocks, block.isThinking) {
		return nil
	}
	o := opaque{Version: opaqueVersion, Origin: s.origin, Digest: s.plan.Digest, Blocks: blocks}
	data, _ := json.Marshal(o) // The blocks hold only strings.
	return data
}

// stored returns nothing for what another provider or API wrote.
func (s settings) stored(m agent.Message) opaque {
	if m.Role != agent.RoleAssistant || len(m.Opaque) == 0 {
		return opaque{}
	}
	var o opaque
	if json.Unmarshal(m.Opaque, &o) != nil || o.Version != opaqueVersion || o.Origin != s.origin {
		return opaque{}
	}
	return o
}

// storedDigest is a signed.Stored.
func (s settings) storedDigest(m agent.Message) (digest string, signed bool) {
	o := s.stored(m)
	return o.Digest, len(o.Blocks) > 0
}

// restore returns the blocks of a reply as they came. If they no longer match the message, or held nothing but
// thinking, it returns the thinking and then plain. A history may come from a container, so no other kind of block
// passes, and no other field.
func (o opaque) restore(m agent.Message, plain []block) []block {
	var blocks, thoughts []block
	var text strings.Builder
	calls := m.Calls
	for _, b := range o.Blocks {
		switch {
		case b.isThinking():
			thought := block{Type: b.Type, Thinking: b.Thinking, Signature: b.Signature, Data: b.Data}
			blocks, thoughts = append(blocks, thought), append(thoughts, thought)
		case b.Type == textBlock:
			text.WriteString(b.Text)
			// The API refuses a text that is all white space, though it writes one at times.
			if strings.TrimSpace(b.Text) != "" {
				blocks = append(blocks, block{Type: textBlock, Text: b.Text})
			}
		case b.Type == callBlock && len(calls) > 0:
			blocks, calls = append(blocks, blockOfCall(calls[0])), calls[1:]
		}
	}
	if len(calls) > 0 || text.String() != m.Text || len(blocks) == 0 || blocks[len(blocks)-1].isThinking() {
		return append(thoughts, plain...)
	}
	return blocks
}
