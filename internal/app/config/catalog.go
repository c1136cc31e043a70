package config

import (
	"fmt"
	"strconv"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/catalog"
)

const keyReplyTokens, keyWindow = "llm.max_tokens", "llm.context_window"

// askForModel says how to choose a model, and names one for each of the providers that has one to suggest.
func askForModel(providers ...string) string {
	text := "no model is chosen: give --model, or set NESTBOX_MODEL"
	for _, provider := range providers {
		switch name := catalog.Suggested(provider); {
		case provider == model.Azure:
			text += ". For azure, that is the name of your deployment"
		case provider == model.Ollama:
			text += ". `ollama list` shows the models that you have"
		case name != "":
			text += fmt.Sprintf(". For %s, try --model %s", provider, name)
		}
	}
	return text
}

// showCatalog records for InForce what the built-in table adds to the user's settings. The fields stay unset, since
// the model of subagents has its own figures.
func (c *Config) showCatalog() {
	fitted := model.Config{Provider: c.Provider, BaseURL: c.BaseURL, Window: c.ContextWindow}.FittedTo(c.Model)
	source := "default"
	if fitted.Traits.Known {
		source = "built-in table of " + catalog.Date()
	}
	listed := func(text string) value { return value{text: text, source: source, rank: rankDefault} }
	for key, n := range map[string]int{keyReplyTokens: fitted.MaxTokens, keyWindow: fitted.Window} {
		if len(c.values[key]) == 0 && n > 0 {
			c.values[key] = []value{listed(strconv.Itoa(n))}
		}
	}
	if _, own := c.Prices[c.Model]; !own && fitted.Traits.Price != nil {
		p := fitted.Traits.Price
		c.values[keyPrices] = append(c.values[keyPrices],
			listed(fmt.Sprintf("%s=%g/%g/%g/%g", c.Model, p.Input, p.Output, p.CachedInput, p.CacheWrite)))
	}
}
