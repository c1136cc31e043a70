package model

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/nestbox/nestbox/agent"
)

// eventStream is what go-openai's streams of both protocols have in common.
type eventStream interface {
	RecvRaw() ([]byte, error)
	Close() error
}

// attempt sends one request. With an error the Reply holds only Usage.
func (c *Client) attempt(ctx context.Context, d dialect, req agent.Request) (agent.Reply, error) {
	reply := &assembly{}
	reply.text.emit = observerOf(ctx).Text
	err := c.receive(ctx, d, req, reply)
	if err == nil {
		err = reply.check()
	}
	if err != nil {
		return agent.Reply{Usage: reply.usage(req)}, err
	}
	return reply.result(d, req), nil
}

// receive feeds the server's events to reply, and returns nil only if the server said that it was done.
func (c *Client) receive(ctx context.Context, d dialect, req agent.Request, reply *assembly) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Only an event counts as progress: a proxy goes on sending keep-alive comments for a model that has hung.
	watchdog := time.AfterFunc(c.config.StallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()

	open, add := c.openChat, reply.addChunk
	if d.responses {
		open, add = c.openResponses, reply.addEvent
	}
	stream, err := open(ctx, d, req)
	if err != nil {
		return causeOr(ctx, err)
	}
	defer stream.Close()
	for {
		data, err := stream.RecvRaw()
		watchdog.Stop()
		switch {
		case errors.Is(err, io.EOF) && d.responses && reply.begun:
			return errBrokeOff
		// Some servers send a finish reason and no end marker, and others the reverse.
		case errors.Is(err, io.EOF), errors.Is(err, errBrokeOff) && reply.finish != "" && !reply.unfinishedCall():
			return nil
		case errors.Is(err, errBrokeOff) && reply.cut:
			return nil
		case err != nil:
			return causeOr(ctx, err)
		}
		if err := add(data); err != nil {
			return err
		}
		if reply.size+reply.opaqueSize > maxReplyBytes {
			return errTooLarge
		} else if len(reply.calls) > maxCalls {
			return errTooMany
		}
		if d.responses && reply.finish != "" {
			return nil
		}
		watchdog.Reset(c.config.StallTimeout)
	}
}

func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
