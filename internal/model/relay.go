package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/nestbox/nestbox/agent"
)

// Relayed is a request that another program wrote.
type Relayed struct {
	// Responses chooses that API in place of Chat Completions.
	Responses bool
	// Fields are sent as they are, but for the model and the request for a count of tokens.
	Fields map[string]json.RawMessage
	// Emit gets each event of a stream, or the one whole reply, as a line of valid JSON. It may hold the key.
	Emit func(data []byte, whole bool) error
}

// Relay sends a request to the client's model, and follows no redirect. Retries are left to the request's author.
// The Reply has what could be read of the answer and, also with an error, the usage of any request that the server
// may have worked on. An error is the cause of ctx or an *Error.
func (c *Client) Relay(ctx context.Context, r Relayed) (agent.Reply, error) {
	for {
		d := c.dialect(0)
		d.responses, d.limitName, d.temperature = r.Responses, "", nil
		body, reply := encode(r.fieldsFor(d)), &assembly{}
		err := c.relay(ctx, r, body, reply)
		_, refused := errors.AsType[*Error](err)
		// Without an answer it is unknown what the server has done, so the prompt counts.
		reply.begun = reply.begun || !refused || ctx.Err() != nil
		result := reply.result(d, agent.Request{Messages: []agent.Message{{Text: string(body)}}})
		result.Usage = c.priced(result.Usage)
		if err == nil || ctx.Err() != nil {
			return result, causeOr(ctx, err)
		}
		failure := c.explain(err)
		if reply.begun || !r.streams() || d.noStreamOptions || !containsAny(failure.clues, "stream_options", "include_usage") ||
			!c.adapt(d, failure) || !c.dialect(0).noStreamOptions {
			return result, failure
		}
	}
}

func (r Relayed) streams() bool { return string(r.Fields["stream"]) == "true" }

func (r Relayed) fieldsFor(d dialect) map[string]json.RawMessage {
	fields := maps.Clone(r.Fields)
	fields["model"] = encode(d.model)
	if delete(fields, "stream_options"); r.streams() && !d.responses && !d.noStreamOptions {
		fields["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	return fields
}

func (c *Client) relay(ctx context.Context, r Relayed, body []byte, reply *assembly) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.config.StallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()
	path, add := "/chat/completions", reply.addChunk
	if r.Responses {
		path, add = "/responses", reply.addEvent
	}
	request, err := http.NewRequestWithContext(withBody(ctx, body), http.MethodPost, c.config.BaseURL+path, nil)
	if err != nil {
		return err
	}
	if request.Header.Set("Content-Type", "application/json"); c.config.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+c.config.APIKey)
	}
	client := *c.transport.client
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := (&transport{client: &client}).Do(request)
	if err != nil {
		return causeOr(ctx, err)
	}
	defer response.Body.Close()
	stream := response.Body.(*events)
	reply.begun = true
	for ended := false; ; watchdog.Reset(c.config.StallTimeout) {
		data, err := stream.next()
		switch {
		case string(data) == endMarker, errors.Is(err, errBrokeOff) && (ended || reply.finish != "") && ctx.Err() == nil:
			return nil
		case err != nil:
			return causeOr(ctx, err)
		}
		var line bytes.Buffer
		if err := json.Compact(&line, data); err != nil {
			return unreadable(data, err)
		}
		// What nestbox's own loop could not use, such as an error, may still mean something to the request's author.
		if before := reply.size; add(line.Bytes()) != nil {
			ended, reply.size = true, max(reply.size, before+line.Len())
		} else if stream.whole && r.Fields["n"] != nil && string(r.Fields["n"]) != "1" {
			// Only the first choice has been read.
			reply.size = line.Len()
		}
		if reply.size+reply.opaqueSize > maxReplyBytes {
			return errTooLarge
		}
		if err := r.Emit(line.Bytes(), stream.whole); err != nil || r.Responses && reply.finish != "" {
			return err
		}
	}
}

// Code is the provider's name for the failure, if it gave one.
func (e *Error) Code() string { return e.code }

// RetryAfter is the wait that the server asked for, or 0.
func (e *Error) RetryAfter() time.Duration { return e.after }
