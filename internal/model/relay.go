package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"

	"github.com/nestbox/nestbox/agent"
)

// hourWriteRate is the price of a cache write that is kept for an hour, over that of plain input. nestbox's own
// requests ask for none.
const hourWriteRate = 2

// Relayed is a request that another program wrote.
type Relayed struct {
	API API
	// Dialect, if set, takes the place of the client's, which may not speak the API.
	Dialect Dialect
	// Count asks the Messages API how many tokens the request has, which is free. Beta is its query of that name.
	Count, Beta bool
	// Header holds the author's headers that are passed on.
	Header http.Header
	// Fields are sent as they are, except for the model's name and the option that asks for usage.
	Fields map[string]json.RawMessage
	// Answered, if set, gets the headers of each response. They may hold the key.
	Answered func(http.Header)
	// Emit gets each event of a stream, pings too, or the one whole reply, as a line of valid JSON.
	// It may hold the key.
	Emit func(Event) error
}

// Body returns the request's JSON, for the named model.
func (r Relayed) Body(model string) ([]byte, error) {
	fields := maps.Clone(r.Fields)
	fields["model"], _ = json.Marshal(model) // A string always encodes.
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(fields)
	return bytes.TrimSpace(body.Bytes()), err
}

// Relay sends a request to the client's model, and follows no redirect. Retries are left to the request's author.
// The Reply has what could be read of the answer and, also with an error, the usage of any request that the server
// may have worked on. An error is the cause of ctx or an *Error.
func (c *Client) Relay(ctx context.Context, r Relayed) (agent.Reply, error) {
	for changes := 0; ; changes++ {
		exchange, err := cmp.Or(r.Dialect, c.dialect).Forward(c.config, r)
		if err != nil {
			return agent.Reply{}, c.explain(err)
		}
		exchange.onHeader = r.Answered
		// The next event finds out if the author has gone.
		exchange.onPing = func(ping Event) { _ = r.Emit(Event{Name: ping.Name, Data: pingData(ping.Data)}) }
		reply, err := c.relay(ctx, exchange, r.Emit)
		if r.Count {
			reply = agent.Reply{}
		}
		switch {
		case ctx.Err() != nil:
			return reply, context.Cause(ctx)
		case err == nil:
			return reply, nil
		}
		failure := c.explain(err)
		if reply.Usage.TotalTokens > 0 || changes == maxChanges || !exchange.Adapt(failure) {
			if failure.Status == http.StatusNotFound || failure.Status == http.StatusMethodNotAllowed {
				failure.remedy = "Check that it offers " + r.API.Title() + ", and the model's name (--model)"
			}
			return reply, failure
		}
	}
}

// pingData returns the data of a ping as a line of valid JSON.
func pingData(data []byte) []byte {
	var line bytes.Buffer
	if json.Compact(&line, data) != nil {
		return []byte(`{"type":"ping"}`)
	}
	return line.Bytes()
}

func (c *Client) relay(ctx context.Context, exchange Exchange, emit func(Event) error) (agent.Reply, error) {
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
		return last, emit(event)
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
	if price := c.config.Traits.Price; price != nil && !used.Priced {
		writes := min(bounded(progress.HourWrites), used.CacheWriteTokens)
		reply.Usage.Cost += float64(writes) * max(hourWriteRate*price.Input-price.CacheWrite, 0) / 1e6
	}
	reply.Message, reply.Cut = decoder.Message()
	return reply, err
}
