package clock

import (
	"context"
	"time"
)

// Sleep waits for d, or returns the cause of ctx if that ends first. It is a pause and no time-out, so a suspension of
// the process counts.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
