package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/gateway"
)

// maxRefusalNotices keeps a command that repeats a refused request from filling the journal.
const maxRefusalNotices = 20

// relay is the run's side of one command's model gateway: the budget and the journal.
type relay struct {
	run      *Run
	model    *namedModel
	refusals atomic.Int64

	mu    sync.Mutex
	steps int
	// closed says why no further call is made. The command goes on, so that it can save its work.
	closed error
}

// lendModel gives a command a gateway to the run's model.
func (r *Run) lendModel(c *command) error {
	model, ok := r.options.Model.(*namedModel)
	if !ok {
		return optionsError(errors.New("the model gateway needs a run whose model is from NewModel"))
	}
	g := gateway.New(model.options.Model, &relay{run: r, model: model}, r.redactor)
	c.spec.Env, c.local = g.Env(), map[uint16]func(context.Context, net.Conn){gateway.Port: g.ServeConn}
	return nil
}

// Relay implements gateway.Upstream.
func (l *relay) Relay(ctx context.Context, request model.Relayed) error {
	r, began := l.run, time.Now()
	step, err := l.admit()
	if err != nil {
		return err
	}
	reply, err := l.model.client.Relay(ctx, request)
	if reply.Usage.TotalTokens > 0 {
		l.charge(&reply.Usage)
		reply.Cut = reply.Cut || err != nil
		r.record(journal.Root, &journal.ModelReply{
			Reply: reply, Model: l.model.options.Model, Step: step, DurationMS: time.Since(began).Milliseconds(),
		})
	}
	if err != nil && ctx.Err() == nil {
		r.warn(fmt.Sprintf("model call %d failed: %v", step, err))
	}
	return err
}

func (l *relay) admit() (step int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.run
	if limit := r.options.Budget.Steps; limit > 0 && l.steps >= limit {
		l.close(budgetError(fmt.Errorf("step limit: the command has made %d model calls; raise it with --max-steps", l.steps)))
	}
	if l.close(r.ledger.checkSpent()); l.closed != nil {
		return 0, l.closed
	}
	l.steps++
	return l.steps, r.Err()
}

// close keeps the first reason. l.mu is held.
func (l *relay) close(reason error) {
	if l.closed == nil && reason != nil {
		l.closed = reason
		l.run.warn("the model gateway takes no more calls: " + reason.Error())
	}
}

func (l *relay) charge(usage *agent.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.run
	// A stream that breaks off reports no cost, so it is charged at the rate of the calls before.
	if before, _ := r.ledger.totals(); !usage.Priced && before.Cost > 0 {
		usage.Cost, usage.Priced, usage.Estimated = before.Cost*float64(usage.TotalTokens)/float64(before.TotalTokens), true, true
	}
	if r.ledger.charge(*usage); r.options.Budget.Cost > 0 && !usage.Priced {
		l.close(unpricedError(l.model))
	}
}

// Refused implements gateway.Upstream.
func (l *relay) Refused(why string) {
	if l.refusals.Add(1) <= maxRefusalNotices {
		l.run.warn("the model gateway refused a request: " + why)
	}
}
