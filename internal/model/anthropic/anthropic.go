// Package anthropic speaks Anthropic's Messages API, which alone gives Claude's prompt cache and signed thinking.
// It has its own types for the protocol, since every container would pay for the start-up of the official SDK.
package anthropic

import (
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/openai"
	"github.com/nestbox/nestbox/internal/model/promptcache"
	"github.com/nestbox/nestbox/internal/model/signed"
)

const (
	api, messagesPath = "messages", "/messages"
	apiVersion        = "2023-06-01"
)

// Chosen reports whether config asks for this API: by its name, or by naming none for Anthropic's own server.
func Chosen(config model.Config) bool {
	at, _ := model.PresetByURL(config.BaseURL)
	return config.API == api || config.API == "" && at.Name == model.Anthropic
}

// New checks the configuration and returns a client. It makes no request.
func New(config model.Config) (*model.Client, error) {
	if strings.HasSuffix(strings.TrimRight(strings.TrimSpace(config.BaseURL), "/"), messagesPath) {
		return nil, errors.New("the base URL ends in /messages: remove that part, which is added to each request")
	}
	return model.New(config, NewDialect())
}

// NewDialect returns the dialect alone, for a server whose client speaks another one.
func NewDialect() model.Dialect {
	return &dialect{compatible: openai.NewDialect(), learned: map[string]quirks{}}
}

type dialect struct {
	// compatible speaks OpenAI's APIs, which the same server offers too.
	compatible model.Dialect
	thinking   signed.Checker

	mu sync.Mutex
	// learned holds the quirks of each model, by name.
	learned map[string]quirks
}

// Encode implements model.Dialect.
func (d *dialect) Encode(config model.Config, req agent.Request) (model.Exchange, error) {
	s := newSettings(config, d.quirksOf(config.Model))
	s.plan = d.thinking.Plan(config.Model, req, s.storedDigest)
	out := s.request(req)
	body, err := json.Marshal(out)
	exchange := model.Exchange{
		Path: versionPath(config.BaseURL) + messagesPath, Header: header(config), Body: body, MaxTokens: s.limit,
		NewDecoder: func(onText func(string)) model.Decoder {
			return &decoder{settings: s, history: req.Messages, onText: onText}
		},
		Adapt: func(failure *model.Error) bool { return s.plan.Adapt(failure) || d.learn(s, out, failure) },
	}
	if !s.noCache {
		exchange.CacheKey = promptcache.Key(config.Model, req)
	}
	return exchange, err
}

// versionPath completes a base URL that is written as Anthropic's own programs want it, without the version.
func versionPath(baseURL string) string {
	if path.Base(baseURL) == "v1" {
		return ""
	}
	return "/v1"
}

func header(config model.Config) http.Header {
	h := http.Header{}
	h.Set("Anthropic-Version", apiVersion)
	h.Set("Accept", "text/event-stream")
	switch {
	case config.APIKey == "":
	case config.Provider == model.OpenRouter:
		h.Set("Authorization", "Bearer "+config.APIKey)
	default:
		h.Set("X-Api-Key", config.APIKey)
	}
	return h
}
