// Package clock has time-outs that stand still while the process is suspended. After Ctrl-Z and `fg`, an ordinary
// one fires before the answer that has long been waiting can be read.
package clock

import (
	"context"
	"time"
)

// steps is how many parts a time-out is counted in. A suspension uses up one, however long it is.
const steps = 20

// AfterFunc calls f once the process has been running for d, unless stop is called first.
func AfterFunc(d time.Duration, f func()) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for range steps {
			select {
			case <-ctx.Done():
				return
			case <-time.After(d / steps):
			}
		}
		f()
	}()
	return stop
}

// WithTimeout returns a context that ends after such a time, with context.DeadlineExceeded as its cause.
func WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := AfterFunc(d, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
