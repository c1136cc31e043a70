package model

import (
	"cmp"

	"github.com/nestbox/nestbox/agent"
)

// maxCount keeps a server's numbers from overflowing the sums that budgets rest on.
const maxCount = 1 << 29

// tally adds up the usage of the attempts at one request.
type tally struct {
	usage agent.Usage
	// unpriced counts the tokens that have no cost yet.
	unpriced int
	// prompt is the last attempt's count.
	prompt int
}

// add charges an attempt. A stream that breaks off reports no cost, so its tokens are charged at the rate of the
// next attempt that does.
func (t *tally) add(u agent.Usage) {
	t.usage, t.prompt = t.usage.Plus(u), cmp.Or(u.PromptTokens, t.prompt)
	if !u.Priced {
		t.unpriced += u.TotalTokens
	} else if u.TotalTokens > 0 {
		t.usage.Cost += u.Cost * float64(t.unpriced) / float64(u.TotalTokens)
		t.unpriced = 0
	}
}

// usage returns what the request cost. Whatever the server did not count is estimated, so no reply is free.
func (p Progress) usage(req agent.Request) agent.Usage {
	u := p.Usage
	u.PromptTokens, u.CompletionTokens = bounded(u.PromptTokens), bounded(u.CompletionTokens)
	u.TotalTokens, u.Cost = bounded(u.TotalTokens), min(u.Cost, maxCount)
	u.CachedTokens = min(bounded(u.CachedTokens), u.PromptTokens)
	u.CacheWriteTokens = min(bounded(u.CacheWriteTokens), u.PromptTokens-u.CachedTokens)
	if p.Begun && u.TotalTokens <= u.PromptTokens+u.CompletionTokens {
		if u.PromptTokens == 0 {
			u.PromptTokens, u.Estimated = estimatePrompt(req)+estimateImages(req), true
		}
		if u.CompletionTokens == 0 && p.Written > 0 {
			u.CompletionTokens, u.Estimated = tokens(p.Written), true
		}
	}
	// Some servers count reasoning in the total alone.
	u.CompletionTokens = max(u.CompletionTokens, u.TotalTokens-u.PromptTokens)
	u.ReasoningTokens = min(bounded(u.ReasoningTokens), u.CompletionTokens)
	u.TotalTokens = u.PromptTokens + u.CompletionTokens
	return u
}

func bounded(count int) int {
	return min(max(count, 0), maxCount)
}
