package openai

import (
	"encoding/json"

	"github.com/nestbox/nestbox/internal/model/loosejson"
)

// ticksPerDollar is the unit of xAI's costs.
const ticksPerDollar = 1e10

// reportedUsage has every provider's field names, for both APIs.
type reportedUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Input      int `json:"input_tokens"`
	Completion int `json:"completion_tokens"`
	Output     int `json:"output_tokens"`
	Total      int `json:"total_tokens"`

	PromptDetails     cacheDetails  `json:"prompt_tokens_details"`
	InputDetails      cacheDetails  `json:"input_tokens_details"`
	CompletionDetails outputDetails `json:"completion_tokens_details"`
	OutputDetails     outputDetails `json:"output_tokens_details"`
	Cached            int           `json:"cached_tokens"`
	CacheHit          int           `json:"prompt_cache_hit_tokens"`
	CacheRead         int           `json:"cache_read_input_tokens"`
	NumCached         int           `json:"num_cached_tokens"`
	CacheWrite        int           `json:"cache_creation_input_tokens"`

	Cost        json.RawMessage `json:"cost"`
	Ticks       *float64        `json:"cost_in_usd_ticks"`
	OwnKey      bool            `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

type cacheDetails struct {
	Cached  int `json:"cached_tokens"`
	Written int `json:"cache_write_tokens"`
}

type outputDetails struct {
	Reasoning int `json:"reasoning_tokens"`
}

func (r *reportedUsage) cost() (float64, bool) {
	var cost float64
	var itemised struct {
		Total *float64 `json:"total_cost"`
	}
	switch {
	case loosejson.Present(r.Cost) && json.Unmarshal(r.Cost, &cost) == nil:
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
	return cost, cost >= 0
}

// report records a server's usage. Repeated figures are running totals, so the largest ones stand.
func (a *assembly) report(r *reportedUsage) {
	if r == nil {
		return
	}
	u := &a.reported
	u.PromptTokens = max(u.PromptTokens, r.Prompt, r.Input)
	u.CompletionTokens = max(u.CompletionTokens, r.Completion, r.Output)
	u.ReasoningTokens = max(u.ReasoningTokens, r.CompletionDetails.Reasoning, r.OutputDetails.Reasoning)
	u.TotalTokens = max(u.TotalTokens, r.Total)
	u.CachedTokens = max(u.CachedTokens, r.PromptDetails.Cached, r.InputDetails.Cached,
		r.Cached, r.CacheHit, r.CacheRead, r.NumCached)
	u.CacheWriteTokens = max(u.CacheWriteTokens, r.PromptDetails.Written, r.InputDetails.Written, r.CacheWrite)
	if cost, ok := r.cost(); ok {
		u.Cost, u.Priced = max(u.Cost, cost), true
	}
}
