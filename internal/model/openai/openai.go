// Package openai speaks OpenAI's two APIs, Chat Completions and Responses, which most other servers offer too. It
// chooses between them for each request, and learns from a server's refusals which parameters a model takes.
package openai

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/signed"
)

const (
	apiChat, chatPath           = "chat", "/chat/completions"
	apiResponses, responsesPath = "responses", "/responses"
)

// New checks the configuration and returns a client. It makes no request.
func New(config model.Config) (*model.Client, error) {
	client, err := model.New(config, NewDialect())
	switch {
	case err != nil:
		return nil, err
	case strings.HasSuffix(strings.TrimRight(strings.TrimSpace(config.BaseURL), "/"), chatPath):
		return nil, errors.New("the base URL ends in /chat/completions: " +
			"remove that part, which is added to each request")
	case config.API != "" && config.API != apiChat && config.API != apiResponses:
		return nil, fmt.Errorf("there is no API named %q: set llm.api to chat, responses or messages", config.API)
	}
	return client, nil
}

// NewDialect returns the dialect alone, for a client of a server that speaks another one too.
func NewDialect() model.Dialect { return &dialect{learned: map[string]quirks{}} }

// dialect serves both APIs, because a server can refuse one and point to the other in the middle of a run.
type dialect struct {
	thinking signed.Checker

	mu sync.Mutex
	// learned holds the quirks of each model, by name.
	learned map[string]quirks
}

// Encode implements model.Dialect.
func (d *dialect) Encode(config model.Config, req agent.Request) (model.Exchange, error) {
	s := newSettings(config, d.quirksOf(config.Model))
	s.cache = s.cachingOf(req)
	if isClaude(s.model) {
		s.plan = d.thinking.Plan(s.model, req, s.storedDigest)
	}
	var body []byte
	var err error
	if s.responses {
		body, err = json.Marshal(s.responsesRequest(req))
	} else {
		body, err = json.Marshal(s.chatRequest(req))
	}
	header := authorization(config.APIKey)
	header.Set("Accept", "text/event-stream")
	header.Set("Cache-Control", "no-cache")
	return model.Exchange{
		Path: s.path(), Header: header, Body: body, MaxTokens: s.limit, CacheKey: s.cache.key,
		NewDecoder: func(onText func(string)) model.Decoder {
			return s.decoder(&assembly{settings: s, history: req.Messages, text: answer{emit: onText}})
		},
		Adapt: func(failure *model.Error) bool { return s.plan.Adapt(failure) || d.learn(s, failure) },
	}, err
}

func (s settings) path() string {
	if s.responses {
		return responsesPath
	}
	return chatPath
}

func (s settings) decoder(reply *assembly) model.Decoder {
	if s.responses {
		return responsesDecoder{reply}
	}
	return chatDecoder{reply}
}

func authorization(key string) http.Header {
	header := http.Header{}
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	return header
}
