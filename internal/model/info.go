package model

import (
	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/catalog"
)

// Price is what a million tokens cost.
type Price = catalog.Price

// Info is what a run needs to know about a model beyond agent.Model.
type Info struct {
	Name string
	// Key is the API key, so that the caller can redact it.
	Key string
	// Window is the context window in tokens, or 0 if it is unknown.
	Window int
	// Traits is as in Config.
	Traits catalog.Model
	// NeverPriced means that no reply will have a cost: the provider is known to report none, and there is no price.
	NeverPriced bool
	// MayCutPrompts is set for a server that may drop part of a long prompt, where the known ones refuse it.
	MayCutPrompts bool
}

// Info describes the client's model.
func (c *Client) Info() Info {
	info := Info{Name: c.config.Model, Key: c.config.APIKey, Window: c.config.Window, Traits: c.config.Traits}
	preset, known := PresetByName(c.config.Provider)
	info.NeverPriced = known && !preset.ReportsCost && info.Traits.Price == nil
	info.MayCutPrompts = !info.Traits.Known && (!known || preset.Name == Ollama)
	return info
}

// priced adds the cost at the model's price, unless the provider has reported one. u may be the sum of several
// attempts, and prompt is the tokens of one of them.
func (c *Client) priced(u agent.Usage, prompt int) agent.Usage {
	if traits := c.config.Traits; traits.Price != nil && !u.Priced {
		price := *traits.Price
		if traits.LongPrompt > 0 && prompt > traits.LongPrompt {
			price = price.ForLongPrompt()
		}
		input := float64(u.PromptTokens-u.CachedTokens-u.CacheWriteTokens)*price.Input +
			float64(u.CachedTokens)*price.CachedInput + float64(u.CacheWriteTokens)*price.CacheWrite
		u.Cost, u.Priced = (input+float64(u.CompletionTokens)*price.Output)/1e6, true
	}
	return u
}
