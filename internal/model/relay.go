package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/nestbox/nestbox/agent"
)

// Relayed is a request that another program wrote.
type Relayed struct {
	// Responses chooses that API in place of Chat Completions.
	Responses bool
	// Fields are sent as they are, except for the model's name and the option that asks for usage.
	Fields map[string]json.RawMessage
	// Emit gets each event of a stream, or the one whole reply, as a line of valid JSON. It may hold the key.
	Emit func(data []byte, whole bool) error
}

// Relay sends a request to the client's model, and follows no redirect. Retries are left to the request's author.
// The Reply has what could be read of the answer and, also with an error, the usage of any request that the server
// may have worked on. An error is the cause of ctx or an *Error.
func (c *Client) Relay(ctx context.Context, r Relayed) (agent.Reply, error) {
	for changes := 0; ; changes++ {
		exchange, err := c.dialect.Forward(c.config, r)
		if err != nil {
			return agent.Reply{}, c.explain(err)
		}
		reply, err := c.relay(ctx, exchange, r.Emit)
		switch {
		case ctx.Err() != nil:
			return reply, context.Cause(ctx)
		case err == nil:
			return reply, nil
		}
		failure := c.explain(err)
		if reply.Usage.TotalTokens > 0 || changes == maxChanges || !exchange.Adapt(failure) {
			return reply, failure
		}
	}
}

func (c *Client) relay(ctx context.Context, exchange Exchange, emit func([]byte, bool) error) (agent.Reply, error) {
	client := *c.http
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	decoder, answered := exchange.NewDecoder(nil), false
	err := c.send(ctx, &client, exchange, func(event Event) (bool, error) {
		answered = true
		var line bytes.Buffer
		if err := json.Compact(&line, event.Data); err != nil {
			return false, UnreadableError(event.Data, err, false)
		}
		event.Data = line.Bytes()
		last, err := decoder.Add(event)
		switch {
		case err != nil:
			return false, err
		case decoder.Progress().tooLarge():
			return false, errTooLarge
		}
		return last, emit(event.Data, event.Whole)
	})
	if err == nil || errors.Is(err, ErrBrokeOff) && !errors.Is(err, errStalled) {
		err = decoder.End(err)
	}

	// Only a refusal shows that the server did no work. In every other case the prompt is charged.
	_, refused := errors.AsType[*Error](err)
	progress := decoder.Progress()
	progress.Begun = answered || !refused || ctx.Err() != nil
	prompt := agent.Request{Messages: []agent.Message{{Text: string(exchange.Body)}}}
	used := progress.usage(prompt)
	reply := agent.Reply{Usage: c.priced(used, used.PromptTokens)}
	reply.Message, reply.Cut = decoder.Message()
	return reply, err
}
