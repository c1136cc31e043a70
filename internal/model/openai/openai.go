// Package openai speaks OpenAI's two APIs, Chat Completions and Responses, which most other servers offer too.
package openai

import "github.com/nestbox/nestbox/internal/model"

// New checks the configuration and returns a client. It makes no request.
func New(config model.Config) (*model.Client, error) {
	return model.New(config)
}
