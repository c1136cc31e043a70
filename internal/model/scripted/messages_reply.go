package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/history"
)

// messagesWriter answers in the Messages protocol.
type messagesWriter struct {
	model  string
	stream bool
	// binding stands for the request, in the signature of the reply's thinking.
	binding prefixID
}

func (m messagesWriter) write(w http.ResponseWriter, turn Turn, u agent.Usage) {
	message := func(content []byte, stop string, written int) string {
		return fmt.Sprintf(`{"id":"msg_scripted","type":"message","role":"assistant","model":%s,"content":%s,%s,`+
			`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,`+
			`"output_tokens":%d}}`, quote(m.model), content, stop,
			u.PromptTokens-u.CachedTokens-u.CacheWriteTokens, u.CachedTokens, u.CacheWriteTokens, written)
	}
	if !m.stream {
		w.Header().Set("Content-Type", "application/json")
		content, _ := json.Marshal(m.wholeBlocks(turn)) // Each input is an object.
		fmt.Fprint(w, message(content, stopFields(turn), u.CompletionTokens))
		return
	}
	events := messageStream{w: w}
	events.send("message_start", `,"message":`+message([]byte("[]"), `"stop_reason":null`, 1))
	events.send("ping", "")
	if turn.Thinking != "" {
		events.sendBlock(`{"type":"thinking","thinking":"","signature":""}`, append(
			deltasOf("thinking_delta", "thinking", turn.Thinking),
			`{"type":"signature_delta","signature":"`+sign(m.binding, turn.Thinking)+`"}`))
	}
	if turn.Text != "" {
		events.sendBlock(`{"type":"text","text":""}`, deltasOf("text_delta", "text", turn.Text))
	}
	for _, call := range turn.Calls {
		start := fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":{}}`, quote(call.ID), quote(call.Name))
		events.sendBlock(start, deltasOf("input_json_delta", "partial_json", call.Arguments))
	}
	events.send("message_delta",
		fmt.Sprintf(`,"delta":{%s},"usage":{"output_tokens":%d}`, stopFields(turn), u.CompletionTokens))
	events.send("message_stop", "")
}

func (m messagesWriter) wholeBlocks(turn Turn) []block {
	content := []block{}
	if turn.Thinking != "" {
		signature := sign(m.binding, turn.Thinking)
		content = append(content, block{Type: "thinking", Thinking: &turn.Thinking, Signature: signature})
	}
	if turn.Text != "" {
		content = append(content, block{Type: "text", Text: &turn.Text})
	}
	for _, call := range turn.Calls {
		input := json.RawMessage(history.Arguments(call))
		content = append(content, block{Type: "tool_use", ID: call.ID, Name: call.Name, Input: input})
	}
	return content
}

func stopFields(turn Turn) string {
	switch {
	case turn.Refusal != "":
		return fmt.Sprintf(`"stop_reason":"refusal","stop_details":{"type":"refusal","explanation":%s}`,
			quote(turn.Refusal))
	case turn.Cut:
		return `"stop_reason":"max_tokens"`
	case len(turn.Calls) > 0:
		return `"stop_reason":"tool_use"`
	}
	return `"stop_reason":"end_turn"`
}

func deltasOf(kind, field, text string) []string {
	var deltas []string
	for _, piece := range pieces(text) {
		deltas = append(deltas, fmt.Sprintf(`{"type":%q,%q:%s}`, kind, field, quote(piece)))
	}
	return deltas
}

// messageStream writes the events of one message.
type messageStream struct {
	w      http.ResponseWriter
	blocks int
}

// send writes an event. fields are those after its type, each with a comma before it.
func (s *messageStream) send(name, fields string) {
	writeEvent(s.w, name, fmt.Appendf(nil, `{"type":%q%s}`, name, fields))
}

func (s *messageStream) sendBlock(start string, deltas []string) {
	index := fmt.Sprintf(`,"index":%d`, s.blocks)
	s.blocks++
	s.send("content_block_start", index+`,"content_block":`+start)
	for _, delta := range deltas {
		s.send("content_block_delta", index+`,"delta":`+delta)
	}
	s.send("content_block_stop", index)
}
