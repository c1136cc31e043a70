// Package model is an agent.Model for servers that speak OpenAI's Chat Completions or Responses protocol.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"
	"unicode"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
)

const (
	defaultMaxTokens = 8000
	defaultRetries   = 8
	// defaultStallTimeout lets a model reason in private, or a local one load and read a long prompt.
	defaultStallTimeout = 10 * time.Minute
	maxChanges          = 10
)

// Config says which model to ask, and where.
type Config struct {
	// BaseURL is what comes before /chat/completions. It usually ends in /v1.
	BaseURL string
	// APIKey is sent to BaseURL's host alone. Without one, requests have no Authorization header.
	APIKey string
	Model  string
	// Provider is "openai", "deepseek", "zhipu", "zhipu-coding", "anthropic", "gemini", "openrouter", "ollama",
	// or "" for any other server.
	Provider string
	// API is "chat" or "responses". "" chooses by provider and model.
	API string
	// Temperature is left to the server when nil.
	Temperature *float64
	// MaxTokens limits a reply, reasoning included. 0 means 8,000.
	MaxTokens int
	// Window is the context window in tokens, or 0 if it is unknown.
	Window int
	// Prices are by model name. A cost that the provider reports comes first.
	Prices map[string]Price
	// Retries is how often a request that failed for a passing reason is repeated. 0 means the default, and a
	// negative number never.
	Retries int
	// StallTimeout is how long the server may send no part of its reply. 0 means the default.
	StallTimeout time.Duration
}

// Client asks one model on one server. It is safe for concurrent use.
type Client struct {
	config    Config
	api       *openai.Client
	transport *transport
	gate      *gate
	lessons   *lessons
}

// New checks the configuration and returns a client. It makes no request.
func New(config Config) (*Client, error) {
	config.BaseURL = strings.TrimRight(strings.TrimSpace(config.BaseURL), "/")
	if err := checkBaseURL(config.BaseURL); err != nil {
		return nil, err
	}
	config.APIKey = strings.TrimSpace(config.APIKey)
	if strings.ContainsFunc(config.APIKey, unicode.IsControl) {
		return nil, errors.New("the API key holds a line break or another control character: set it to the key alone")
	}
	if err := checkSettings(config); err != nil {
		return nil, err
	}
	config.MaxTokens = cmp.Or(config.MaxTokens, defaultMaxTokens)
	config.Retries = cmp.Or(config.Retries, defaultRetries)
	config.StallTimeout = cmp.Or(config.StallTimeout, defaultStallTimeout)
	transport := newTransport()
	options := openai.DefaultConfig(config.APIKey)
	options.BaseURL = config.BaseURL
	options.HTTPClient = transport
	return &Client{
		config: config, api: openai.NewClientWithConfig(options), transport: transport,
		gate: &gate{}, lessons: &lessons{byModel: map[string]quirks{}},
	}, nil
}

// WithModel returns a client for another model on the same server. The two share their connections, and a rate
// limit that one meets holds back both.
func (c *Client) WithModel(name string) *Client {
	other := *c
	other.config.Model = name
	return &other
}

func checkSettings(config Config) error {
	switch t := config.Temperature; {
	case config.API != "" && config.API != apiChat && config.API != apiResponses:
		return fmt.Errorf("there is no API named %q: set llm.api to chat or responses", config.API)
	case t != nil && (*t < 0 || math.IsNaN(*t) || math.IsInf(*t, 0)):
		return fmt.Errorf("the temperature is %v: set it to a number from 0 up", *t)
	case config.MaxTokens < 0, config.StallTimeout < 0:
		return errors.New("the reply limit or the stall timeout is negative: set it to 0 for the default")
	}
	return nil
}

// checkBaseURL does not quote what it refuses, since a key may have been pasted there.
func checkBaseURL(text string) error {
	u, err := url.Parse(text)
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		return errors.New("the base URL is not an http:// or https:// URL: " +
			"set --base-url or NESTBOX_BASE_URL to one such as http://localhost:11434/v1")
	case u.User != nil:
		return errors.New("the base URL holds a user name or password: remove it, and put the key in NESTBOX_API_KEY")
	case strings.ContainsAny(text, "?#"):
		return errors.New("the base URL has a query or fragment: remove the ? or # and what follows it")
	case strings.HasSuffix(u.Path, "/chat/completions"):
		return errors.New("the base URL ends in /chat/completions: remove that part, which is added to each request")
	}
	return nil
}

// Complete implements agent.Model. An error is the cause of ctx, an *agent.OverflowError or an *Error. Usage
// covers every attempt whose reply had begun. With an error the Reply holds nothing else.
func (c *Client) Complete(ctx context.Context, req agent.Request) (agent.Reply, error) {
	reply, err := c.complete(ctx, req)
	reply.Usage = c.priced(reply.Usage)
	return reply, err
}

func (c *Client) complete(ctx context.Context, req agent.Request) (agent.Reply, error) {
	var spent agent.Usage
	unpriced := 0
	limit, retries := c.config.MaxTokens, 0
	for sent := 0; c.gate.pass(ctx); sent++ {
		d := c.dialect(limit)
		reply, err := c.attempt(ctx, d, req)
		spent = spent.Plus(reply.Usage)
		// A stream that breaks off reports no cost, so its tokens are charged at the rate of one that does.
		if u := reply.Usage; !u.Priced {
			unpriced += u.TotalTokens
		} else if u.TotalTokens > 0 {
			spent.Cost, unpriced = spent.Cost+u.Cost*float64(unpriced)/float64(u.TotalTokens), 0
		}
		if err == nil {
			reply.Usage = spent
			return reply, nil
		}
		if ctx.Err() != nil {
			break
		}
		failure := c.explain(err)
		// A changed request is no retry, and has a bound of its own.
		changeable := reply.Usage.CompletionTokens == 0 && sent-retries < maxChanges
		if full, ok := overflowOf(failure); ok {
			if limit, ok = full.lowerLimit(d.limit); ok && changeable {
				continue
			}
			failure.remedy = "Shorten the task, or use a model with a larger context window"
			return agent.Reply{Usage: spent}, &agent.OverflowError{Window: full.window, Message: failure.Error()}
		}
		if changeable && c.adapt(d, failure) {
			continue
		}
		retries++
		if !c.backOff(ctx, retries, failure) {
			return agent.Reply{Usage: spent}, failure
		}
	}
	return agent.Reply{Usage: spent}, context.Cause(ctx)
}

// Close drops the connections that were kept for reuse.
func (c *Client) Close() {
	c.transport.client.CloseIdleConnections()
}
