package model

import (
	"cmp"

	"github.com/nestbox/nestbox/internal/model/catalog"
)

const (
	// firstReplyLimit is for a model that the catalog lacks. Nearly every server takes it.
	firstReplyLimit = 8000
	// maxReplyLimit leaves room for long reasoning. More would only count against rate limits and prepaid credit.
	maxReplyLimit = 64000
	// usualWriteRate is the price of a cache write over that of plain input, where a provider counts writes.
	usualWriteRate = 1.25
)

// FittedTo returns the user's settings for one model, with the gaps filled from the catalog.
func (c Config) FittedTo(name string) Config {
	c.Model = name
	c.Traits = c.lookUp()
	c.Window = cmp.Or(c.Window, c.Traits.Window)
	// Many servers count the reply limit against the window, of which an agent leaves a quarter free.
	c.MaxTokens = cmp.Or(c.MaxTokens, max(firstReplyLimit, min(c.Traits.ReplyLimit, maxReplyLimit, c.Window/4)))
	if own, ok := c.Prices[name]; ok {
		rate := usualWriteRate
		if listed := c.Traits.Price; listed != nil {
			rate = listed.CacheWrite / listed.Input
		}
		own.CacheWrite = cmp.Or(own.CacheWrite, own.Input*rate)
		c.Traits.Price, c.Traits.LongPrompt = &own, 0
	}
	return c
}

// lookUp finds the model under its provider. Behind a server that the catalog lacks, such as a company's gateway, only
// a model without public weights is known by its name: anyone can run the others, at any price and window.
func (c Config) lookUp() catalog.Model {
	at, _ := ExtraPresetAt(c.BaseURL)
	provider := cmp.Or(c.Provider, at.Name)
	found := catalog.Lookup(provider, c.Model)
	if provider != "" && provider != Azure {
		return found
	}
	for _, maker := range []string{OpenAI, Anthropic, Gemini, xAI} {
		if !found.Known {
			found = catalog.Lookup(maker, c.Model)
		}
	}
	return found
}
