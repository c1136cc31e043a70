package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/openai"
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
	preset, known := model.PresetByName(options.Provider)
	if options.Provider == "" {
		preset, _ = model.PresetByURL(options.BaseURL)
	} else if !known {
		return nil, optionsError(fmt.Errorf("there is no provider %q; leave it out and give a base URL", options.Provider))
	}
	if options.Model == "" {
		return nil, optionsError(errors.New("no model is named"))
	}
	prices := map[string]model.Price{}
	for name, price := range options.Prices {
		prices[name] = model.Price(price)
	}
	client, err := openai.New(model.Config{
		Provider: preset.Name, BaseURL: cmp.Or(options.BaseURL, preset.BaseURL), APIKey: options.APIKey, Model: options.Model,
		API: options.API, Temperature: options.Temperature, MaxTokens: options.ReplyTokens,
		Retries: options.Retries, StallTimeout: options.StallTimeout, Window: options.ContextWindow, Prices: prices,
	})
	if err != nil {
		return nil, optionsError(err)
	}
	return &namedModel{client: client, options: options}, nil
}

// namedModel is a model of which a run knows more than agent.Model tells: its name, key, window and price.
type namedModel struct {
	client  *model.Client
	options ModelOptions
}

// optionsOf returns the options that a model was made from, and none for a model of the caller's own.
func optionsOf(model agent.Model) ModelOptions {
	if named, ok := model.(*namedModel); ok {
		return named.options
	}
	return ModelOptions{}
}

func (m *namedModel) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	return m.client.Complete(ctx, request)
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
		if named.client.Info().NeverPriced {
			return unpricedError(model)
		}
	}
	return nil
}

func unpricedError(model agent.Model) error {
	return optionsError(fmt.Errorf("--max-cost cannot be kept: the provider reports no cost, and there is no price for %s; "+
		"give one with --price or llm.prices, or use --max-tokens", cmp.Or(optionsOf(model).Model, "the model")))
}
