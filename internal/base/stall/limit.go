package stall

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"
)

// Variable sets how long an engine may take to answer a ping. Every other limit on waiting for it is a multiple.
const Variable = "NESTBOX_ENGINE_TIMEOUT"

const (
	// DefaultTimeout leaves room for an ssh log-in, or for a socket-activated engine to start.
	DefaultTimeout = 20 * time.Second
	// A transfer may stand still for transferFactor times as long, since the engine may be busy with what it has got.
	transferFactor = 15
)

// Timeout returns the time of Variable.
func Timeout() (time.Duration, error) {
	value := os.Getenv(Variable)
	if value == "" {
		return DefaultTimeout, nil
	}
	timeout, err := time.ParseDuration(value)
	if err != nil || timeout < time.Second || timeout > 24*time.Hour {
		return 0, fmt.Errorf("%s is %q; set it to a time from 1s to 24h, or unset it", Variable, value)
	}
	return timeout, nil
}

// Start returns a context that ends, with the reason as its cause, when a transfer to or from an engine stands still.
// The time counts from the first read or write, since a transfer may have to wait for its turn. Call stop when it is
// over.
func Start(ctx context.Context) (_ context.Context, _ *Watch, stop func()) {
	// Connecting has reported a bad value.
	timeout, _ := Timeout()
	limit := transferFactor * cmp.Or(timeout, DefaultTimeout)
	return watch(ctx, limit, fmt.Errorf("a transfer to or from the engine has stood still for %s; "+
		"check the link or, if the engine is only slow, raise %s", limit, Variable))
}
