package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
	"github.com/nestbox/nestbox/internal/container/kube/link"
)

var errCutOff = fmt.Errorf("the cluster has been out of reach for %d seconds", int(maxSilence.Seconds()))

// contact finds out that the whole cluster is out of reach. All that waits for it then gives up together, where each
// start and each delete would otherwise wait in its turn.
type contact struct {
	// ask makes any call to the API server.
	ask func(context.Context) error
	// heard is set by each sign of life from a worker, which spares that call.
	heard atomic.Bool

	mu sync.Mutex
	// held ends when the cluster is cut off, and is replaced when that answers again.
	held context.Context
	lose context.CancelCauseFunc
}

func newContact(ask func(context.Context) error) *contact {
	c := &contact{ask: ask}
	c.renew()
	return c
}

func (c *contact) renew() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held, c.lose = context.WithCancelCause(context.Background())
}

// within returns a context that also ends, with an errCutOff, once the cluster is cut off.
func (c *contact) within(ctx context.Context) (_ context.Context, release func()) {
	c.mu.Lock()
	held := c.held
	c.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	if held.Err() != nil {
		cancel(context.Cause(held))
	}
	stop := context.AfterFunc(held, func() { cancel(context.Cause(held)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// run goes on until ctx ends.
func (c *contact) run(ctx context.Context) {
	for clock.Sleep(ctx, 2*link.Heartbeat) == nil {
		if c.heard.Swap(false) {
			continue
		}
		patience, cancel := clock.WithTimeout(ctx, maxSilence)
		err := c.await(patience)
		cancel()
		if err != nil && ctx.Err() == nil {
			c.lose(fmt.Errorf("%w (%w)", errCutOff, err))
			_ = c.await(ctx)
			c.renew()
		}
	}
}

// await returns nil at a sign of life, or the last failure when ctx ends.
func (c *contact) await(ctx context.Context) (last error) {
	for {
		err := c.ask(ctx)
		// A load balancer answers with a 5xx for a server that is down.
		code := apiserver.Code(err)
		if err == nil || code != 0 && code < http.StatusInternalServerError || c.heard.Load() {
			return nil
		}
		if ctx.Err() == nil {
			last = err
		}
		if clock.Sleep(ctx, time.Second) != nil {
			return cmp.Or(last, errors.New("no answer"))
		}
	}
}
