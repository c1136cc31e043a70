package run

import (
	"context"
	"errors"

	"github.com/nestbox/nestbox/internal/container"
)

// Life is the lifetime of a run. It ends, with a reason, when the run cannot go on.
type Life struct {
	ctx context.Context
	// Fail ends the run. The first reason counts.
	Fail context.CancelCauseFunc
}

// NewLife returns a Life that has not ended.
func NewLife() Life {
	ctx, fail := context.WithCancelCause(context.Background())
	return Life{ctx, fail}
}

// Context returns a context that ends with the run.
func (l Life) Context() context.Context { return l.ctx }

// Err returns why the run cannot go on, or nil.
func (l Life) Err() error { return context.Cause(l.ctx) }

// Within returns a context that ends with ctx or with the run.
func (l Life) Within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if err := l.Err(); err != nil {
		cancel(err)
	}
	stop := context.AfterFunc(l.ctx, func() { cancel(l.Err()) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// SandboxFailed ends the run, unless err only follows from the end of ctx, or is one worker's. It returns the error to
// pass on.
func (l Life) SandboxFailed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, container.ErrWorker) {
		return WithKind(ErrSandbox, err)
	}
	l.Fail(diskOrSandbox(err))
	return l.Err()
}

// sandboxIsGone reports whether the run has ended because no container can be had.
func (l Life) sandboxIsGone() bool { return errors.Is(l.Err(), ErrSandbox) }
