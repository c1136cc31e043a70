package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/nestbox/nestbox/internal/model/catalog"
	"github.com/nestbox/nestbox/internal/model/effort"
)

const (
	defaultRetries = 8
	// defaultStallTimeout lets a model reason in private, or a local one load and read a long prompt.
	defaultStallTimeout = 10 * time.Minute
)

// Config says which model to call, and where.
type Config struct {
	// BaseURL is what comes before the API's own path, such as /chat/completions. It usually ends in /v1.
	BaseURL string
	// APIKey is sent to BaseURL's host alone. It may be empty.
	APIKey string
	Model  string
	// Provider is the Name of a Preset, or "" for any other server.
	Provider string
	// API is "chat", "responses" or "messages". "" means the one that suits the server and the model.
	API string
	// Effort is how hard the model reasons. "" makes a model reason if it can.
	Effort effort.Level
	// Temperature is left to the server when nil.
	Temperature *float64
	// MaxTokens limits a reply, reasoning included. 0 means what suits the model. A Dialect never sees 0.
	MaxTokens int
	// Window is the context window in tokens. 0 means the catalog's, if it has the model.
	Window int
	// Traits is what the catalog says of the model, with the user's price in place of its own. The Client sets it.
	Traits catalog.Model
	// Prices are by model name. A cost that the provider reports comes first.
	Prices map[string]Price
	// Retries is how often a request is repeated after a transient failure. 0 means the default, and a negative
	// number never.
	Retries int
	// StallTimeout is how long the server may send no part of its reply. 0 means the default.
	StallTimeout time.Duration
	// Transport replaces the network if it is not nil.
	Transport http.RoundTripper
}

// Origin names whoever a reply's opaque fields may be sent back to. It is stored with them, so it must not change.
func (c Config) Origin() string {
	origin := strings.TrimSuffix(c.Provider, "-coding")
	if u, err := url.Parse(c.BaseURL); origin == "" && err == nil {
		origin = u.Host
	}
	// Behind a router, one vendor's signatures mean nothing to another.
	routed := c.Provider == OpenRouter || c.Provider == ""
	if vendor, _, ok := strings.Cut(c.Model, "/"); ok && routed {
		origin += "/" + vendor
	}
	return origin
}

func (c Config) withDefaults() Config {
	c.BaseURL = strings.TrimRight(strings.TrimSpace(c.BaseURL), "/")
	if at, _ := ExtraPresetAt(c.BaseURL); c.Provider == Azure || at.Name == Azure {
		c.BaseURL = azureBaseURL(c.BaseURL)
	}
	c.APIKey = strings.TrimSpace(c.APIKey)
	c.Retries = cmp.Or(c.Retries, defaultRetries)
	c.StallTimeout = cmp.Or(c.StallTimeout, defaultStallTimeout)
	return c
}

func (c Config) check() error {
	if err := checkBaseURL(c.BaseURL); err != nil {
		return err
	}
	switch t := c.Temperature; {
	case strings.ContainsFunc(c.APIKey, unicode.IsControl):
		return errors.New("the API key holds a line break or another control character: set it to the key alone")
	case t != nil && (*t < 0 || math.IsNaN(*t) || math.IsInf(*t, 0)):
		return fmt.Errorf("the temperature is %v: set it to a number from 0 up", *t)
	case c.MaxTokens < 0, c.StallTimeout < 0:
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
	}
	return nil
}
