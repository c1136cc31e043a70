// Package history gives the parts of a conversation in a form that every provider takes. A model can write a message
// that its own provider will not take back, and that would fail every later request of the conversation.
package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/agent"
)

// Text fills in the text that providers refuse to go without. It is empty only for a message with calls.
func Text(message agent.Message) string {
	switch {
	case strings.TrimSpace(message.Text) != "":
		return message.Text
	case len(message.Calls) == 0:
		return "(empty)"
	}
	return ""
}

// Name returns a call's name, which is never empty.
func Name(call agent.Call) string {
	return cmp.Or(call.Name, "unnamed")
}

// Arguments returns a call's arguments as a JSON object, wrapping any that are not one.
func Arguments(call agent.Call) string {
	switch {
	case strings.TrimSpace(call.Arguments) == "":
		return "{}"
	case IsObject(call.Arguments):
		return call.Arguments
	}
	quoted, _ := json.Marshal(call.Arguments) // A string always encodes.
	return `{"malformed_arguments":` + string(quoted) + `}`
}

// IsObject reports whether text is one whole JSON object.
func IsObject(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") && json.Valid([]byte(text))
}

// Schema returns the schema of a tool's arguments, also for a tool that has none.
func Schema(tool agent.ToolSpec) json.RawMessage {
	if len(tool.Parameters) == 0 || string(tool.Parameters) == "null" {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.Parameters
}

// CallIDs are the IDs that a conversation has used.
type CallIDs map[string]bool

// CallIDsOf returns the IDs of the calls in messages.
func CallIDsOf(messages []agent.Message) CallIDs {
	taken := make(CallIDs, len(messages)/2+2)
	taken[""] = true
	for _, message := range messages {
		for _, call := range message.Calls {
			taken[call.ID] = true
		}
	}
	return taken
}

// Take returns the server's ID for a new call, or another if that is empty or used.
func (taken CallIDs) Take(id string) string {
	for n := len(taken); taken[id]; n++ {
		// Nine letters and digits, which is the only form that Mistral takes.
		id = fmt.Sprintf("call%05d", n)
	}
	taken[id] = true
	return id
}
