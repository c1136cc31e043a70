package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/number"
	"github.com/nestbox/nestbox/internal/base/suggest"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/effort"
)

// llmSettings returns the rows of the section llm.
func llmSettings() []Setting {
	return []Setting{
		{Flag: "provider", Key: keyProvider, Group: GroupModel, Otherwise: "from the URL or the key",
			Usage: "the provider's `NAME`: " + strings.Join(providerNames(), ", "),
			field: into(func(c *Config) *string { return &c.Provider }, parseProvider, nil)},
		{Flag: "model", Key: keyModel, Group: GroupModel,
			Usage: "the model to use, by its `NAME` at the provider",
			field: into(func(c *Config) *string { return &c.Model }, asIs, nil)},
		{Flag: "subagent-model", Key: "llm.subagent_model", Group: GroupModel, Otherwise: "the same as --model",
			Usage: "use the model `NAME` for subagents, on the same server",
			field: into(func(c *Config) *string { return &c.SubagentModel }, asIs, nil)},
		{Flag: "base-url", Key: keyBaseURL, Group: GroupModel, Otherwise: "the provider's",
			Usage: "`URL` of a server with OpenAI's API, or Anthropic's (see --api)",
			field: into(func(c *Config) *string { return &c.BaseURL }, asIs, nil), redact: redactURL},
		{Key: keyAPIKey, Group: GroupModel,
			field: into(func(c *Config) *string { return &c.APIKey }, asIs, nil), redact: redactAll},
		{Flag: "api", Key: "llm.api", Group: GroupModel, Otherwise: "what the model needs",
			Usage: "the `API` to call: chat, responses or messages",
			field: into(func(c *Config) *string { return &c.API }, parseAPI, nil)},
		{Flag: "effort", Key: "llm.effort", Group: GroupModel, Otherwise: "the model reasons if it can",
			Usage: "the `LEVEL` of the model's reasoning: " + effort.Names,
			field: into(func(c *Config) *effort.Level { return &c.Effort }, effort.Parse, nil)},
		{Flag: "temperature", Key: keyTemperature, Group: GroupModel, Otherwise: "the provider's",
			Usage: "sampling temperature, a `NUMBER` from 0 to 2",
			field: into(func(c *Config) **float64 { return &c.Temperature }, parseTemperature, nil)},
		{Flag: "reply-tokens", Key: keyReplyTokens, Group: GroupModel, Otherwise: "what suits the model",
			Usage: "limit each reply of the model to `NUMBER` tokens",
			field: into(func(c *Config) *int { return &c.ReplyTokens }, count(1), nil)},
		{Flag: "context-window", Key: keyWindow, Group: GroupModel, Otherwise: "from the built-in table",
			Usage: "the size of the model's context window, as a `NUMBER` of tokens",
			field: into(func(c *Config) *int { return &c.ContextWindow }, count(0), nil)},
		{Flag: "price", Key: keyPrices, Group: GroupModel, Shape: List,
			Usage: "set a model's price per million tokens, as `MODEL=INPUT/OUTPUT[/CACHED[/WRITTEN]]`",
			field: field{set: setPrice}},
		{Flag: "retries", Key: "llm.retries", Group: GroupModel, Otherwise: "8",
			Usage: "retry a failed model call up to `NUMBER` times",
			field: into(func(c *Config) *int { return &c.Retries }, parseRetries, nil)},
		{Flag: "stall-timeout", Key: "llm.stall_timeout", Group: GroupModel, Otherwise: "10m",
			Usage: "give up on a model call that sends nothing for `TIME`",
			field: into(func(c *Config) *time.Duration { return &c.StallTimeout }, parseDuration, nil)},
	}
}

func providerNames() []string {
	var names []string
	for _, p := range append(model.Presets(), model.ExtraPresets()...) {
		names = append(names, p.Name)
	}
	return names
}

func parseProvider(text string) (string, error) {
	if p, ok := model.PresetByName(text); ok || text == "" {
		return p.Name, nil
	}
	if near := suggest.Closest(text, providerNames()); near != "" {
		return "", fmt.Errorf("did you mean %s?", near)
	}
	return "", fmt.Errorf("write one of %s; for any other server, give --base-url", strings.Join(providerNames(), ", "))
}

func parseAPI(text string) (string, error) {
	switch text = strings.ToLower(text); text {
	case "", "chat", "responses", "messages":
		return text, nil
	}
	return "", errors.New("write chat, responses or messages")
}

func parseTemperature(text string) (*float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n >= 0 && n <= 2) {
		return nil, errors.New("write a number from 0 to 2, such as 0.7")
	}
	return &n, nil
}

func parseRetries(text string) (int, error) {
	if strings.EqualFold(text, "off") || strings.EqualFold(text, "none") {
		return Off, nil
	}
	n, err := number.ParseCount(text, 0)
	if err == nil && n == 0 {
		return Off, nil
	}
	return n, err
}
