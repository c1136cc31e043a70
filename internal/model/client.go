// Package model is the client for model servers. A Client does what every API needs: HTTP, event streams, retries,
// rate limits, stall timeouts, metering and prices. A Dialect, such as that of package openai, encodes the requests
// and decodes the replies. The presets describe the providers that nestbox knows by name.
package model

import (
	"net/http"

	"github.com/nestbox/nestbox/internal/model/promptcache"
)

// Client calls one model on one server. It is safe for concurrent use.
type Client struct {
	// given is the user's configuration, and config that fitted to the model.
	given, config Config
	dialect       Dialect
	http          *http.Client
	gate          *gate
	warmer        *promptcache.Warmer
	// limit and ollama hold what the client has learned of its own model.
	limit  *replyLimit
	ollama *ollamaWindow
}

// New checks the configuration and returns a client that speaks the dialect. It makes no request.
func New(config Config, dialect Dialect) (*Client, error) {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	c := Client{
		given: config, dialect: dialect, http: newHTTPClient(config.Transport), gate: &gate{},
		warmer: &promptcache.Warmer{},
	}
	return c.WithModel(config.Model), nil
}

// WithModel returns a client for another model on the same server. The two share their connections, and a rate
// limit that one meets holds back both.
func (c *Client) WithModel(name string) *Client {
	other := *c
	other.config = c.given.FittedTo(name)
	other.limit, other.ollama = newReplyLimit(c.given, other.config), &ollamaWindow{}
	return &other
}

// Close drops the connections that were kept for reuse.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
}
