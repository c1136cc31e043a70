package model

import (
	"fmt"
	"slices"
)

// API is a protocol in which models are called, by the name that Config.API has for it.
type API string

// The APIs.
const (
	ChatAPI      API = "chat"
	ResponsesAPI API = "responses"
	MessagesAPI  API = "messages"
)

// Title names the API for a person.
func (a API) Title() string {
	return map[API]string{
		ChatAPI: "OpenAI's Chat Completions API", ResponsesAPI: "OpenAI's Responses API",
		MessagesAPI: "Anthropic's Messages API",
	}[a]
}

// CheckAPI returns an error if the provider is known to lack an API. Any other server is found out by its first answer.
func (c Config) CheckAPI(api API) error {
	lacking := map[API][]string{ResponsesAPI: {Anthropic, Gemini}, MessagesAPI: {OpenAI, Azure, Gemini}}
	if c.API == string(api) || !slices.Contains(lacking[api], c.Provider) {
		return nil
	}
	maker := OpenAI
	if api == MessagesAPI {
		maker = Anthropic
	}
	return fmt.Errorf("the provider %s does not offer %s, and nestbox does not translate between APIs; "+
		"use --provider %s or %s, or add --api %s if your server has it",
		c.Provider, api.Title(), maker, OpenRouter, api)
}

// CheckAPI is Config.CheckAPI for the client's server.
func (c *Client) CheckAPI(api API) error { return c.config.CheckAPI(api) }
