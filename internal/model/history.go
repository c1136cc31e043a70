package model

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/nestbox/nestbox/agent"
)

// textOf fills in the text that providers refuse to go without. A model can write a message that its own
// provider will not take back, and that would fail every later request of the conversation.
func textOf(message agent.Message) string {
	switch {
	case strings.TrimSpace(message.Text) != "":
		return message.Text
	case len(message.Calls) == 0:
		return "(empty)"
	}
	return ""
}

func nameOf(call agent.Call) string {
	return cmp.Or(call.Name, "unnamed")
}

func parametersOf(tool agent.ToolSpec) json.RawMessage {
	if len(tool.Parameters) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.Parameters
}

// asObject wraps arguments that are not a JSON object in one, for servers that parse the history's arguments.
func asObject(arguments string) string {
	switch {
	case strings.TrimSpace(arguments) == "":
		return "{}"
	case isObject(arguments):
		return arguments
	}
	return `{"malformed_arguments":` + string(encode(arguments)) + `}`
}

func isObject(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") && json.Valid([]byte(text))
}
