package model

import (
	"context"
	"time"
)

// Observer follows a call of Complete, on its goroutine. Any field may be nil.
type Observer struct {
	// Retry announces the wait before a request is repeated. The first retry is attempt 1. Whatever Text has
	// received until then is void.
	Retry func(attempt int, wait time.Duration, reason string)
	// Sent receives the exact body of every request, and must not change it.
	Sent func(body []byte)
	// Text receives the answer as it arrives, without the reasoning.
	Text func(delta string)
}

type observerKey struct{}

func observerOf(ctx context.Context) Observer {
	observer, _ := ctx.Value(observerKey{}).(Observer)
	return observer
}

// Observe returns a context whose calls of Complete report to observer, in place of any earlier one.
func Observe(ctx context.Context, observer Observer) context.Context {
	return context.WithValue(ctx, observerKey{}, observer)
}
