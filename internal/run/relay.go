package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
)

// maxRefusalNotices keeps a command that repeats a refused request from filling the journal.
const maxRefusalNotices = 20

// Relay is the run's side of one command's model gateway. It implements gateway.Upstream.
type Relay struct {
	Agent  *Agent
	Client *model.Client
	Meter  *Meter
	Life   Life

	refusals atomic.Int64

	mu    sync.Mutex
	steps int
	// closed says why no further call is made. The command goes on, so that it can save its work.
	closed error
}

// Relay meters a request and sends it to the model.
func (r *Relay) Relay(ctx context.Context, request model.Relayed) error {
	if request.Count {
		return r.count(ctx, request)
	}
	step, err := r.nextStep()
	if err != nil {
		return err
	}
	sent, call := false, ModelCall{Model: r.Client.Info().Name, Step: step, Relayed: true}
	_, meterErr := r.Meter.Call(r.Agent, call, func() (reply agent.Reply, _ error) {
		sent = true
		reply, err = r.Client.Relay(ctx, request)
		return reply, err
	})
	if errors.Is(meterErr, errNoMoreCalls) {
		r.mu.Lock()
		r.close(meterErr)
		r.mu.Unlock()
	}
	if !sent {
		return meterErr
	}
	if err != nil && ctx.Err() == nil {
		r.warn(fmt.Sprintf("model call %d failed: %v", step, err))
	}
	return err
}

// count is no step and costs nothing. A program that is refused a count makes its own estimate, so that is no news.
func (r *Relay) count(ctx context.Context, request model.Relayed) error {
	if err := cmp.Or(r.Closed(), r.Meter.Spent()); err != nil {
		return err
	}
	_, err := r.Client.Relay(ctx, request)
	return err
}

// Closed returns the reason why calls are refused, or nil. A nil Relay has refused none.
func (r *Relay) Closed() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

func (r *Relay) nextStep() (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Meter.outOfSteps(r.steps) {
		r.close(WithKind(ErrBudget,
			fmt.Errorf("step limit: the command has made %d model calls; raise it with --max-steps", r.steps)))
	}
	if r.closed != nil {
		return 0, r.closed
	}
	r.steps++
	return r.steps, r.Life.Err()
}

// close keeps the first reason. The caller holds r.mu.
func (r *Relay) close(reason error) {
	if r.closed == nil {
		r.closed = reason
		r.warn("the model gateway takes no more calls: " + reason.Error())
	}
}

// Refused notes a request that the gateway did not relay.
func (r *Relay) Refused(why string) {
	if r.refusals.Add(1) <= maxRefusalNotices {
		r.warn("the model gateway refused a request: " + why)
	}
}

func (r *Relay) warn(text string) { r.Meter.Log.Notice(r.Agent.ID, text) }
