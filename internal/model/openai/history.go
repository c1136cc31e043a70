package openai

import (
	"encoding/json"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/history"
)

func functionOf(tool agent.ToolSpec) openai.FunctionDefinition {
	return openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: history.Schema(tool)}
}

// encode is for values that always encode: their raw parts have all been through the JSON decoder.
func encode[T string | opaque | inputItem | []chatPart | []inputPart | map[string]json.RawMessage](
	value T,
) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
