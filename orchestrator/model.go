package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/anthropic"
	"github.com/nestbox/nestbox/internal/model/effort"
	"github.com/nestbox/nestbox/internal/model/openai"
	"github.com/nestbox/nestbox/internal/run"
)

// ModelOptions name a model on a server with OpenAI's API or Anthropic's. docs/reference/models.md explains them
// under their settings' names.
type ModelOptions struct {
	// Provider names a preset, and BaseURL a server. Either is enough.
	Provider, BaseURL string
	// APIKey may be empty for a server that needs none.
	APIKey string
	Model  string
	// SubagentModel is the model, on the same server, of a Run's subagents. The default is Model.
	SubagentModel string
	// API is "chat", "responses" or "messages". The default follows from the server and the model.
	API string
	// Effort is how hard the model reasons: "none", "minimal", "low", "medium", "high", "xhigh" or "max". By default
	// a model reasons if it can.
	Effort string
	// Temperature is left to the provider when nil.
	Temperature *float64
	// ReplyTokens bounds a reply. The default suits the model.
	ReplyTokens int
	// ContextWindow, in tokens, lets a Run's agents shrink their history before the server refuses it. The
	// default is from the built-in table of models.
	ContextWindow int
	// Prices are by the model's name. They replace the built-in ones, and a cost that the provider reports
	// comes before both.
	Prices map[string]Price
	// Retries below zero turns them off.
	Retries      int
	StallTimeout time.Duration
}

// Price is what a million tokens cost. CachedInput is for reading the cache. A CacheWrite of 0 means the provider's
// usual multiple of Input.
type Price struct{ Input, CachedInput, Output, CacheWrite float64 }

// NewModel returns a client of that model, for a Run or for an agent.Agent of your own. A Run redacts its key even if
// you wrap it in a Model of your own. For the rest of what a wrapper hides, see Options.SubagentModel.
func NewModel(options ModelOptions) (agent.Model, error) {
	preset, known := model.PresetByName(options.Provider)
	if options.Provider == "" {
		preset, _ = model.PresetByURL(options.BaseURL)
	} else if !known {
		return nil, optionsError(
			fmt.Errorf("there is no provider %q; leave it out and give a base URL", options.Provider))
	}
	if options.Model == "" {
		return nil, optionsError(errors.New("no model is named"))
	}
	prices := map[string]model.Price{}
	for name, price := range options.Prices {
		prices[name] = model.Price(price)
	}
	level, err := effort.Parse(options.Effort)
	if err != nil {
		return nil, optionsError(fmt.Errorf("there is no effort %q: %w", options.Effort, err))
	}
	client, err := newClient(model.Config{
		Provider: preset.Name, BaseURL: cmp.Or(options.BaseURL, preset.BaseURL), APIKey: options.APIKey,
		Model: options.Model, API: options.API, Temperature: options.Temperature, MaxTokens: options.ReplyTokens,
		Retries: options.Retries, StallTimeout: options.StallTimeout, Window: options.ContextWindow, Prices: prices,
		Effort: level,
	})
	if err != nil {
		return nil, optionsError(err)
	}
	m := &clientModel{client: client, subagents: client, options: options}
	if options.SubagentModel != "" {
		m.subagents = client.WithModel(options.SubagentModel)
	}
	m.registerKey()
	return m, nil
}

func newClient(config model.Config) (*model.Client, error) {
	if anthropic.Chosen(config) {
		return anthropic.New(config)
	}
	return openai.New(config)
}

// clientModel is a model from NewModel, of which a run knows more than agent.Model tells.
type clientModel struct {
	client, subagents *model.Client
	options           ModelOptions
}

func (m *clientModel) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	return m.client.Complete(ctx, request)
}

// liveKeys holds the key of each clientModel that the program can still use, as a *string. A run cannot see into a
// caller's own Model, so it redacts all of them.
var liveKeys sync.Map

func (m *clientModel) registerKey() {
	key := new(m.client.Info().Key)
	liveKeys.Store(key, nil)
	runtime.AddCleanup(m, func(key *string) { liveKeys.Delete(key) }, key)
}

// modelKeys returns the keys that the run's models may hold.
func (o Options) modelKeys() []string {
	// A shorter one is the placeholder of a local server, such as "ollama", and no secret.
	const shortestKey = 8
	var keys []string
	for _, m := range []agent.Model{o.Model, o.SubagentModel} {
		if own, ok := m.(*clientModel); ok {
			keys = append(keys, own.client.Info().Key)
		} else if m != nil {
			for key := range liveKeys.Range {
				keys = append(keys, *key.(*string))
			}
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return len(key) < shortestKey })
}

// models returns the root agent's model and that of subagents. It refuses a cost limit for a provider that is known to
// report no cost. Any other server is found out by its first reply.
func (o Options) models() (root, subagents run.Model, err error) {
	root = run.Model{Model: o.Model}
	subagents = root
	if own, ok := o.Model.(*clientModel); ok {
		root.Info = own.client.Info()
		subagents = run.Model{Model: own.subagents, Info: own.subagents.Info()}
	}
	if o.SubagentModel != nil {
		subagents = run.Model{Model: o.SubagentModel}
		if own, ok := o.SubagentModel.(*clientModel); ok {
			subagents.Info = own.client.Info()
		}
	}
	for _, info := range []*model.Info{&root.Info, &subagents.Info} {
		info.Window = cmp.Or(o.ContextWindow, info.Window)
		if o.Budget.Cost > 0 && info.NeverPriced {
			return root, subagents, run.UnpricedError(info.Name)
		}
	}
	return root, subagents, nil
}
