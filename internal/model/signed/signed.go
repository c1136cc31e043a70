// Package signed decides which of Claude's thinking can be sent back. The signature of a thinking block holds only
// while the tools, the system prompt and all earlier messages stay as they were, and the provider refuses a request
// with one that does not hold. So each reply stores a digest of its request. Whatever then changes the history, be it
// a shrink, a resume or a redaction, shows as a digest that no longer matches, at this step and at every later one.
package signed

import (
	"sync"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/history"
)

// Checker remembers the thinking that a server has refused. Its zero value is ready, and is safe for concurrent use.
type Checker struct {
	// refused holds the digest of the request before each such reply.
	refused sync.Map
}

// Stored reports whether a message holds signed thinking, and returns the Plan.Digest that was stored with it, if any.
type Stored func(agent.Message) (digest string, signed bool)

// Plan is what to do with the thinking of one request. The zero value sends all of it.
type Plan struct {
	// From is the index of the first message whose thinking is sent. Dropping all before a point is always allowed.
	From int
	// Digest is to be stored with the reply.
	Digest string

	checker *Checker
	// newest is the digest before the last message whose thinking is sent, or "" if none is.
	newest string
}

// Plan drops the last thinking that no longer holds, and all before it.
func (c *Checker) Plan(modelName string, req agent.Request, stored Stored) Plan {
	plan, digest := Plan{checker: c}, history.NewDigest(modelName, req.Tools)
	for i, message := range req.Messages {
		if then, signed := stored(message); signed {
			plan.newest = digest.Sum()
			if _, refused := c.refused.Load(plan.newest); refused || then != "" && then != plan.newest {
				plan.From, plan.newest = i+1, ""
			}
		}
		digest.Add(message)
	}
	plan.Digest = digest.Sum()
	return plan
}

// Adapt reports whether the failure is a refusal of the thinking that was sent. If so, later plans drop all of that.
func (p Plan) Adapt(failure *model.Error) bool {
	aboutBlock := failure.Mentions("thinking") &&
		failure.Mentions("signature", "cannot be modified", "invalid `data`", "must contain thinking")
	if p.newest == "" || !failure.BadRequest() || !aboutBlock {
		return false
	}
	p.checker.refused.Store(p.newest, nil)
	return true
}
