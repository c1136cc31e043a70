package anthropic

import (
	"encoding/json"

	"github.com/nestbox/nestbox/agent"
)

// event is one event of a stream, or a whole message that was not streamed.
type event struct {
	Type    string          `json:"type"`
	Error   json.RawMessage `json:"error"`
	Message json.RawMessage `json:"message"`
	Index   int             `json:"index"`
	Block   piece           `json:"content_block"`
	Delta   struct {
		piece
		stop
	} `json:"delta"`
	reply
}

// reply is a message: a whole one, or as much as is known when a stream starts.
type reply struct {
	Content []piece         `json:"content"`
	Usage   json.RawMessage `json:"usage"`
	stop
}

// piece is a whole block, the start of one, or a delta that adds to one.
type piece struct {
	Type, ID, Name                  string
	Text, Thinking, Signature, Data string
	Input                           json.RawMessage
	PartialInput                    string `json:"partial_json"`
}

type stop struct {
	Reason  string                       `json:"stop_reason"`
	Details struct{ Explanation string } `json:"stop_details"`
}

// usage holds running totals. An event may leave some out, so each is decoded over the one before.
type usage struct {
	// Input leaves out the tokens that were read from the cache or written to it.
	Input      int `json:"input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Output     int `json:"output_tokens"`
	Details    struct {
		Thinking int `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
	Writes struct {
		Hour int `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	// Iterations are the server's own steps. Those of the Type "compaction" are paid for besides the totals.
	Iterations []usage `json:"iterations"`
	Type       string  `json:"type"`
	// Cost is OpenRouter's.
	Cost *float64 `json:"cost"`
}

// update reads whatever has the expected type. The client estimates a count that stays missing.
func (u *usage) update(data json.RawMessage) { _ = json.Unmarshal(data, u) }

func (u *usage) total() agent.Usage {
	total := agent.Usage{
		PromptTokens: u.Input + u.CacheRead + u.CacheWrite, CachedTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite,
		CompletionTokens: u.Output, ReasoningTokens: u.Details.Thinking,
	}
	for _, step := range u.Iterations {
		if step.Type == "compaction" {
			total = total.Plus(step.total())
		}
	}
	if u.Cost != nil && *u.Cost >= 0 {
		total.Cost, total.Priced = *u.Cost, true
	}
	return total
}
