// Package approval puts requests for consent to a person, one at a time, and remembers what the person has allowed for
// the rest of the run.
package approval

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/policy/risk"
)

// Request is about a command or, if Host is set, about a connection. Its texts are not redacted, and all but Agent may
// come from a model.
type Request struct {
	// Agent is the id of the agent that asks, and Call that of its tool call, if there is one.
	Agent, Call               string
	Command, Dir, Explanation string
	Rating                    risk.Rating
	// Kinds are what Verdict.Always allows. Without any, the person can allow only this command.
	Kinds []string
	// Host is HOST:PORT. Consent holds for the rest of the run.
	Host string
}

// Verdict is a person's answer.
type Verdict struct {
	// Always allows the request's Kinds for the rest of the run.
	Allow, Always bool
	// Reason goes to the model with a refusal.
	Reason string
}

// Person must return when ctx ends. An error means that there was no answer.
type Person func(ctx context.Context, request Request) (Verdict, error)

// Desk is the way to a Person. It is safe for concurrent use.
type Desk struct {
	person Person
	// asking guards allowed too, so that an answer holds for the requests that have been waiting.
	asking  *semaphore.Weighted
	allowed []string
}

// NewDesk returns nil if there is nobody to ask.
func NewDesk(person Person) *Desk {
	if person == nil {
		return nil
	}
	return &Desk{person: person, asking: semaphore.NewWeighted(1)}
}

// Approve returns the person's verdict, which an earlier one may have given.
func (d *Desk) Approve(ctx context.Context, request Request) (Verdict, error) {
	if d.asking.Acquire(ctx, 1) != nil {
		return Verdict{}, context.Cause(ctx)
	}
	defer d.asking.Release(1)
	offered := len(request.Kinds) > 0
	request.Kinds = slices.DeleteFunc(slices.Clone(request.Kinds), func(kind string) bool {
		return slices.Contains(d.allowed, kind)
	})
	if offered && len(request.Kinds) == 0 {
		return Verdict{Allow: true, Always: true}, nil
	}
	verdict, err := d.person(ctx, request)
	if err != nil {
		return Verdict{}, err
	}
	verdict.Always, verdict.Reason = verdict.Always && verdict.Allow && offered, strings.TrimSpace(verdict.Reason)
	if verdict.Always {
		d.allowed = append(d.allowed, request.Kinds...)
	}
	return verdict, nil
}
