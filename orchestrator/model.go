package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/llm"
	"github.com/nestbox/nestbox/internal/model/provider"
)

// ModelOptions name a model on an OpenAI-compatible server. docs/reference/models.md explains them under their settings' names.
type ModelOptions struct {
	// Provider names a preset, and BaseURL a server. Either is enough.
	Provider, BaseURL string
	// APIKey may be empty for a server that needs none.
	APIKey string
	Model  string
	// SubagentModel is the model, on the same server, of a Run's subagents. The default is Model.
	SubagentModel string
	// API is "chat" or "responses". The default follows from the provider and the model.
	API string
	// Temperature is left to the provider when nil.
	Temperature *float64
	// ReplyTokens bounds a reply, to 8,000 tokens by default.
	ReplyTokens int
	// ContextWindow, in tokens, lets a Run's agents shrink their history before the server refuses it.
	ContextWindow int
	// Prices are by the model's name. A cost that the provider reports comes first.
	Prices map[string]Price
	// Retries below zero turns them off.
	Retries      int
	StallTimeout time.Duration
}

// Price is what a million tokens cost.
type Price struct{ Input, CachedInput, Output float64 }

// NewModel returns a client of that model, for a Run or for an agent.Agent of your own.
func NewModel(options ModelOptions) (agent.Model, error) {
	preset, known := provider.ByName(options.Provider)
	if options.Provider == "" {
		preset, _ = provider.ByURL(options.BaseURL)
	} else if !known {
		return nil, optionsError(fmt.Errorf("there is no provider %q; leave it out and give a base URL", options.Provider))
	}
	if options.Model == "" {
		return nil, optionsError(errors.New("no model is named"))
	}
	client, err := llm.New(llm.Config{
		Provider: preset.Name, BaseURL: cmp.Or(options.BaseURL, preset.BaseURL), APIKey: options.APIKey, Model: options.Model,
		API: options.API, Temperature: options.Temperature, MaxTokens: options.ReplyTokens,
		Retries: options.Retries, StallTimeout: options.StallTimeout,
	})
	if err != nil {
		return nil, optionsError(err)
	}
	return &namedModel{client: client, options: options, preset: preset}, nil
}

// namedModel is a model of which a run knows more than agent.Model tells: its name, key, window and price.
type namedModel struct {
	client  *llm.Client
	options ModelOptions
	preset  provider.Preset
}

// optionsOf returns the options that a model was made from, and none for a model of the caller's own.
func optionsOf(model agent.Model) ModelOptions {
	if named, ok := model.(*namedModel); ok {
		return named.options
	}
	return ModelOptions{}
}

func (m *namedModel) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	reply, err := m.client.Complete(ctx, request)
	m.price(&reply.Usage)
	return reply, err
}

// price adds the cost, if the provider has not and the user has given a price.
func (m *namedModel) price(u *agent.Usage) {
	if price, ok := m.options.Prices[m.options.Model]; ok && !u.Priced {
		u.Cost = (float64(u.PromptTokens-u.CachedTokens)*price.Input + float64(u.CachedTokens)*price.CachedInput +
			float64(u.CompletionTokens)*price.Output) / 1e6
		u.Priced = true
	}
}

func subagentModel(model agent.Model) agent.Model {
	named, ok := model.(*namedModel)
	if !ok || named.options.SubagentModel == "" {
		return model
	}
	sub := *named
	sub.client, sub.options.Model = named.client.WithModel(named.options.SubagentModel), named.options.SubagentModel
	return &sub
}

// checkPriced refuses a cost limit for a provider that is known to report no cost. Any other server is found out
// by its first reply.
func checkPriced(model agent.Model) error {
	for _, model := range []agent.Model{model, subagentModel(model)} {
		named, ok := model.(*namedModel)
		if !ok {
			continue
		}
		_, priced := named.options.Prices[named.options.Model]
		if !priced && named.preset.Name != "" && !named.preset.ReportsCost {
			return unpricedError(model)
		}
	}
	return nil
}

func unpricedError(model agent.Model) error {
	return optionsError(fmt.Errorf("--max-cost cannot be kept: the provider reports no cost, and there is no price for %s; "+
		"give one with --price or llm.prices, or use --max-tokens", cmp.Or(optionsOf(model).Model, "the model")))
}
