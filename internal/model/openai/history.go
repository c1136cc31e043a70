package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	openai "github.com/sashabaranov/go-openai"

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

func functionOf(tool agent.ToolSpec) openai.FunctionDefinition {
	parameters := tool.Parameters
	if len(parameters) == 0 {
		parameters = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: parameters}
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

// encode is for values that always encode: their raw parts have all been through the JSON decoder.
func encode[T string | opaque | inputItem | map[string]json.RawMessage](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
