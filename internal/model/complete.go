package model

import (
	"context"
	"errors"

	"github.com/nestbox/nestbox/agent"
)

const (
	// MaxCalls and maxReplyBytes bound one reply, far above what a model writes on purpose.
	MaxCalls      = 1024
	maxReplyBytes = 4 << 20
	// maxChanges bounds how often a refused request is sent again in another form, which does not count as a retry.
	maxChanges = 10
)

// Complete implements agent.Model. An error is the cause of ctx, an *agent.OverflowError or an *Error. Usage
// covers every attempt whose reply had begun. With an error the Reply holds nothing else.
func (c *Client) Complete(ctx context.Context, req agent.Request) (agent.Reply, error) {
	room, err := c.replyRoom(ctx, req)
	if err != nil {
		return agent.Reply{}, err
	}
	var spent tally
	reply, err := c.retry(ctx, req, min(c.limit.current(), room), &spent)
	if err == nil {
		// The window may have become known only now.
		if _, err = c.replyRoom(ctx, req); err != nil {
			reply = agent.Reply{}
		}
	}
	if reply.Cut {
		c.limit.raise()
	}
	reply.Usage = c.priced(spent.usage, spent.prompt)
	return reply, err
}

// retry makes attempts until one succeeds or no other can help.
func (c *Client) retry(ctx context.Context, req agent.Request, limit int, spent *tally) (agent.Reply, error) {
	config, retries := c.config, 0
	config.MaxTokens = limit
	for sent := 0; c.gate.pass(ctx); sent++ {
		exchange, err := c.dialect.Encode(config, req)
		if err != nil {
			return agent.Reply{}, c.explain(err)
		}
		reply, err := c.attempt(ctx, exchange, req)
		spent.add(reply.Usage)
		if err == nil {
			return reply, nil
		}
		if ctx.Err() != nil {
			break
		}
		failure := c.explain(err)
		mayChange := reply.Usage.CompletionTokens == 0 && sent-retries < maxChanges
		full, overflows := overflowOf(failure)
		switch lower, fits := full.lowerLimit(exchange.MaxTokens); {
		case mayChange && fits:
			config.MaxTokens = lower
			continue
		case mayChange && !overflows && exchange.Adapt(failure):
			continue
		case mayChange && c.limit.lower(config.MaxTokens, failure):
			config.MaxTokens = c.limit.current()
			continue
		case overflows:
			failure.remedy = "Shorten the task, or use a model with a larger context window"
			return agent.Reply{}, &agent.OverflowError{Window: full.window, Message: failure.Error()}
		}
		retries++
		if !c.backOff(ctx, retries, failure) {
			return agent.Reply{}, failure
		}
	}
	return agent.Reply{}, context.Cause(ctx)
}

// attempt sends one request. With an error the Reply holds only Usage.
func (c *Client) attempt(ctx context.Context, exchange Exchange, req agent.Request) (agent.Reply, error) {
	decoder := exchange.NewDecoder(observerOf(ctx).Text)
	warmed := c.warmer.Wait(ctx, exchange.CacheKey)
	defer warmed(false)
	err := c.send(ctx, c.http, exchange, func(event Event) (bool, error) {
		c.ollama.watch(event)
		last, err := decoder.Add(event)
		progress := decoder.Progress()
		if progress.Begun {
			warmed(true)
		}
		switch {
		case err != nil:
			return false, err
		case progress.tooLarge():
			return false, errTooLarge
		case progress.Calls > MaxCalls:
			return false, errTooMany
		}
		return last, nil
	})
	if err == nil || errors.Is(err, ErrBrokeOff) {
		err = decoder.End(err)
	}
	progress := decoder.Progress()
	reply := agent.Reply{Usage: progress.usage(req)}
	switch {
	case err != nil:
		return reply, err
	case !progress.Begun:
		return reply, &Error{what: "sent no reply", remedy: checkURL, retries: FewRetries}
	}
	reply.Message, reply.Cut = decoder.Message()
	return reply, nil
}

func (p Progress) tooLarge() bool { return p.Written+p.Opaque > maxReplyBytes }
