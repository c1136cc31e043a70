package model

import (
	"encoding/json"

	"github.com/nestbox/nestbox/agent"
)

const (
	bytesPerToken = 4
	// messageTokens is what the role and the delimiters of a message cost.
	messageTokens = 4
	// maxCount keeps a server's numbers from overflowing the sums that budgets rest on.
	maxCount = 1 << 29
	// ticksPerDollar is the unit of xAI's costs.
	ticksPerDollar = 1e10
)

// reportedUsage has every provider's spelling, of both protocols.
type reportedUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Input      int `json:"input_tokens"`
	Completion int `json:"completion_tokens"`
	Output     int `json:"output_tokens"`
	Total      int `json:"total_tokens"`

	PromptDetails cacheDetails `json:"prompt_tokens_details"`
	InputDetails  cacheDetails `json:"input_tokens_details"`
	Cached        int          `json:"cached_tokens"`
	CacheHit      int          `json:"prompt_cache_hit_tokens"`
	CacheRead     int          `json:"cache_read_input_tokens"`
	NumCached     int          `json:"num_cached_tokens"`

	Cost        json.RawMessage `json:"cost"`
	Ticks       *float64        `json:"cost_in_usd_ticks"`
	OwnKey      bool            `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

type cacheDetails struct {
	Cached int `json:"cached_tokens"`
}

func (r *reportedUsage) cost() (float64, bool) {
	var cost float64
	var itemised struct {
		Total *float64 `json:"total_cost"`
	}
	switch {
	case present(r.Cost) && json.Unmarshal(r.Cost, &cost) == nil:
	case json.Unmarshal(r.Cost, &itemised) == nil && itemised.Total != nil:
		cost = *itemised.Total
	case r.Ticks != nil:
		cost = *r.Ticks / ticksPerDollar
	default:
		return 0, false
	}
	if r.OwnKey {
		// OpenRouter's cost is then its fee alone, and the model's provider bills the rest.
		cost += r.CostDetails.Upstream
	}
	return min(cost, maxCount), cost >= 0
}

// report takes in a server's count. One that is repeated is a running total, so the largest figures stand.
func (a *assembly) report(r *reportedUsage) {
	if r == nil {
		return
	}
	u := &a.reported
	u.PromptTokens = bounded(max(u.PromptTokens, r.Prompt, r.Input))
	u.CompletionTokens = bounded(max(u.CompletionTokens, r.Completion, r.Output))
	u.TotalTokens = bounded(max(u.TotalTokens, r.Total))
	u.CachedTokens = max(u.CachedTokens, r.PromptDetails.Cached, r.InputDetails.Cached,
		r.Cached, r.CacheHit, r.CacheRead, r.NumCached)
	if cost, ok := r.cost(); ok {
		u.Cost, u.Priced = max(u.Cost, cost), true
	}
}

// usage returns what the request cost. Whatever the server did not count is estimated, so no reply is free.
func (a *assembly) usage(req agent.Request) agent.Usage {
	u := a.reported
	u.CachedTokens = min(u.CachedTokens, u.PromptTokens)
	if a.begun && u.TotalTokens <= u.PromptTokens+u.CompletionTokens {
		if u.PromptTokens == 0 {
			u.PromptTokens, u.Estimated = estimatePrompt(req), true
		}
		if u.CompletionTokens == 0 && a.size > 0 {
			u.CompletionTokens, u.Estimated = tokens(a.size), true
		}
	}
	// Some servers count reasoning in the total alone.
	u.CompletionTokens = max(u.CompletionTokens, u.TotalTokens-u.PromptTokens)
	u.TotalTokens = u.PromptTokens + u.CompletionTokens
	return u
}

func estimatePrompt(req agent.Request) int {
	size := 0
	for _, message := range req.Messages {
		size += len(message.Text)
		for _, call := range message.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	for _, tool := range req.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	return tokens(size) + messageTokens*(len(req.Messages)+1)
}

func tokens(size int) int {
	return (size + bytesPerToken - 1) / bytesPerToken
}

func bounded(count int) int {
	return min(max(count, 0), maxCount)
}
