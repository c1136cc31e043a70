package agent

import "encoding/json"

// Role says who wrote a Message.
type Role string

// The roles of a conversation.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of a conversation.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text,omitempty"`
	// Images follow Text, in a user's or a tool's message.
	Images []Image `json:"images,omitempty"`
	// Reasoning is the model's thinking. It is for people to read and is no part of an answer.
	Reasoning string `json:"reasoning,omitempty"`
	// Calls are the tool calls of an assistant's message.
	Calls []Call `json:"calls,omitempty"`
	// CallID names the call that a tool's message answers.
	CallID string `json:"call_id,omitempty"`
	// Opaque holds what the provider wants back with this message. Only the Model that made it reads it.
	Opaque json.RawMessage `json:"opaque,omitempty"`
}

// Call is a model's request to run a tool.
type Call struct {
	// ID is unique within a conversation.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is the text that the model wrote. It should be a JSON object, but may be anything.
	Arguments string `json:"arguments"`
	// Opaque holds what the provider wants back with this call.
	Opaque json.RawMessage `json:"opaque,omitempty"`
}

// Usage counts the tokens of one model call or of many.
type Usage struct {
	PromptTokens int `json:"prompt_tokens"`
	// CachedTokens is the part of PromptTokens that the provider had cached.
	CachedTokens int `json:"cached_tokens,omitempty"`
	// CacheWriteTokens is the part of PromptTokens that the provider stored in its cache, often at a higher price.
	// It does not overlap CachedTokens.
	CacheWriteTokens int `json:"cache_write_tokens,omitempty"`
	// CompletionTokens includes reasoning.
	CompletionTokens int `json:"completion_tokens"`
	// ReasoningTokens is the part of CompletionTokens that was reasoning, if the provider says.
	ReasoningTokens int `json:"reasoning_tokens,omitempty"`
	TotalTokens     int `json:"total_tokens"`
	// Cost is in the currency of the prices or of the provider's report, usually dollars. Priced says that it is
	// known, even where it is 0.
	Cost   float64 `json:"cost,omitempty"`
	Priced bool    `json:"priced,omitempty"`
	// Estimated is set when some of the count is a guess, because a provider gave none.
	Estimated bool `json:"estimated,omitempty"`
}

// Plus returns the sum of u and v.
func (u Usage) Plus(v Usage) Usage {
	u.PromptTokens += v.PromptTokens
	u.CachedTokens += v.CachedTokens
	u.CacheWriteTokens += v.CacheWriteTokens
	u.CompletionTokens += v.CompletionTokens
	u.ReasoningTokens += v.ReasoningTokens
	u.TotalTokens += v.TotalTokens
	u.Cost += v.Cost
	u.Priced = u.Priced || v.Priced
	u.Estimated = u.Estimated || v.Estimated
	return u
}
