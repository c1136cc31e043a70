package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/nestbox/nestbox/agent"
)

// The writers of this package ignore write errors: one means that the client has gone, and nobody is left to tell.

const (
	bytesPerToken = 4
	// piecesPerText is how many events a text is spread over, so that clients have to assemble it.
	piecesPerText = 3
)

// replyWriter answers one request in its protocol.
type replyWriter interface {
	write(w http.ResponseWriter, turn Turn, usage agent.Usage)
}

// withCallIDs returns the turn with an ID for each call.
func (t Turn) withCallIDs(c Conversation) Turn {
	t.Calls = slices.Clone(t.Calls)
	for i, call := range t.Calls {
		t.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", len(c.Messages), i))
	}
	return t
}

// usage counts the turn as the reply to a prompt that the cache has counted, if it was asked.
func (t Turn) usage(c Conversation, prompt agent.Usage) agent.Usage {
	u := prompt
	u.PromptTokens = cmp.Or(prompt.PromptTokens, tokens(c.Messages...))
	u.CompletionTokens = tokens(agent.Message{Text: t.Thinking + t.Text, Calls: t.Calls})
	if t.Tokens != 0 {
		written := min(u.CompletionTokens, t.Tokens/2)
		u = agent.Usage{PromptTokens: t.Tokens - written, CompletionTokens: written}
	}
	u.TotalTokens = u.PromptTokens + u.CompletionTokens
	return u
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

// writeError answers in a shape that both protocols have.
func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"scripted_error","message":%s}}`, quote(message))
}

// writeEvent sends a server-sent event, whose name may be empty.
func writeEvent(w http.ResponseWriter, name string, data []byte) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	fmt.Fprintf(w, "data: %s\n\n", data)
	_ = http.NewResponseController(w).Flush()
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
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
