package run

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/journal"
)

// Budget bounds a whole tree of agents. Depth and Agents are counts, and the others are off unless positive.
type Budget struct {
	Depth, Agents, Steps, Tokens int
	Cost                         float64
	Deadline                     time.Duration
}

// StartDeadline returns the timer that ends the run at the budget's deadline, or nil if there is none.
func (b Budget) StartDeadline(life Life) *clock.Timer {
	if b.Deadline <= 0 {
		return nil
	}
	return clock.NewTimer(b.Deadline, func() {
		life.Fail(WithKind(ErrBudget,
			fmt.Errorf("the run's deadline of %v has passed; raise it with --deadline", b.Deadline)))
	})
}

// Meter counts what all agents of a run use, and holds them to its Budget. It is safe for concurrent use.
type Meter struct {
	Budget Budget
	// Deadline comes from Budget.StartDeadline.
	Deadline *clock.Timer
	Log      *journal.Writer
	// Outer, if set, is charged too, and holds this run and others to a budget that they share.
	Outer *Meter

	mu   sync.Mutex
	used agent.Usage
	// delegated counts the subagents that models have started.
	delegated int
}

// ModelCall describes a call for the journal and the budget.
type ModelCall struct {
	Model   string
	Step    int
	Summary bool
	// Replayed calls cost nothing, so they need no price.
	Replayed bool
	// Relayed calls are another program's, which sees a reply as it arrives. So one that breaks off is recorded too.
	Relayed bool
}

// errNoMoreCalls marks the errors after which the budget allows no model call, to any agent.
var errNoMoreCalls = errors.New("no more model calls")

// Call is the one path of every model call: check the budget, send, charge, record. An error is that of send, or says
// that the budget allows no more calls.
func (m *Meter) Call(a *Agent, call ModelCall, send func() (agent.Reply, error)) (agent.Reply, error) {
	if err := m.Spent(); err != nil {
		return agent.Reply{}, WithKind(errNoMoreCalls, err)
	}
	if left, limit := m.allowanceLeft(a); limit > 0 && left <= 0 {
		return agent.Reply{}, WithKind(ErrBudget,
			fmt.Errorf("token limit: %d of the %d tokens of `agent --max-tokens` are used", limit-left, limit))
	}
	began := time.Now()
	reply, err := send()
	// A reply that broke off has its cost too.
	reply.Usage = m.charge(a, reply.Usage, call.Relayed)
	if err != nil && (!call.Relayed || reply.Usage.TotalTokens == 0) {
		return agent.Reply{}, err
	}
	reply.Cut = reply.Cut || err != nil
	m.Log.Record(a.ID, &journal.ModelReply{
		Reply: reply, Model: call.Model, Step: call.Step, Summary: call.Summary,
		DurationMS: time.Since(began).Milliseconds(),
	})
	if m.Budget.Cost > 0 && !reply.Usage.Priced && !call.Replayed {
		return agent.Reply{}, WithKind(errNoMoreCalls, UnpricedError(call.Model))
	}
	return reply, err
}

// UnpricedError says that a cost limit cannot be kept with the model of that name, which may be empty.
func UnpricedError(model string) error {
	return WithKind(ErrOptions, fmt.Errorf("--max-cost cannot be kept: the provider reports no cost, and there is no "+
		"price for %s; give one with --price or llm.prices, or use --max-tokens", cmp.Or(model, "the model")))
}

// Spent returns an ErrBudget if no further model call is allowed. Calls that are under way may take the total past a
// limit.
func (m *Meter) Spent() error {
	if m.Outer != nil {
		if err := m.Outer.Spent(); err != nil {
			return err
		}
	}
	if err := m.checkSpent(); err != nil {
		return WithKind(ErrBudget, err)
	}
	return nil
}

func (m *Meter) checkSpent() error {
	used := m.Used()
	if m.Budget.Tokens > 0 && used.TotalTokens >= m.Budget.Tokens {
		return fmt.Errorf("token limit: the run has used %d of %d tokens; raise it with --max-tokens",
			used.TotalTokens, m.Budget.Tokens)
	}
	if m.Budget.Cost > 0 && used.Cost >= m.Budget.Cost {
		return fmt.Errorf("cost limit: the run has cost %.4g of %g; raise it with --max-cost", used.Cost, m.Budget.Cost)
	}
	return nil
}

// charge adds a call's usage to the run's and the agent's, and returns what it added.
func (m *Meter) charge(a *Agent, usage agent.Usage, relayed bool) agent.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A stream that its client breaks off reports no cost, so it is charged at the rate of the calls before.
	if relayed && !usage.Priced && usage.TotalTokens > 0 && m.used.Cost > 0 {
		usage.Cost = m.used.Cost * float64(usage.TotalTokens) / float64(m.used.TotalTokens)
		usage.Priced, usage.Estimated = true, true
	}
	m.used, a.usage = m.used.Plus(usage), a.usage.Plus(usage)
	if m.Outer != nil {
		m.Outer.charge(&Agent{}, usage, false)
	}
	for ; a != nil; a = a.Parent {
		a.treeTokens += usage.TotalTokens
		if a.allowance != nil {
			a.allowance.used += usage.TotalTokens
		}
	}
	return usage
}

// allowance bounds the tokens of one task, within the run's budget. The Meter's lock guards it.
type allowance struct{ limit, used int }

// allowanceLeft returns the tokens that are left of the tightest allowance over an agent. limit is 0 if there is none.
func (m *Meter) allowanceLeft(a *Agent) (left, limit int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for ; a != nil; a = a.Parent {
		if own := a.allowance; own != nil && (limit == 0 || own.limit-own.used < left) {
			left, limit = own.limit-own.used, own.limit
		}
	}
	return left, limit
}

// Used returns the usage of the whole run.
func (m *Meter) Used() agent.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

// usedBy returns an agent's own usage, and the tokens of it and its subagents.
func (m *Meter) usedBy(a *Agent) (own agent.Usage, treeTokens int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return a.usage, a.treeTokens
}

// admitSubagents counts subagents that a model wants at that depth, if the budget has room for all. The tasks of a map
// do not count, since the user listed them.
func (m *Meter) admitSubagents(depth, count int) (refusal note, ok bool) {
	refuse := func(what, flag, advice string) (note, bool) {
		return remedyNote(what, " ("+flag+"); "+advice, "; "+advice), false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch left := m.Budget.Agents - m.delegated; {
	case depth > m.Budget.Depth:
		return refuse(fmt.Sprintf("depth limit: %d levels of subagents are allowed", m.Budget.Depth),
			"--max-depth", "do this work yourself")
	case left <= 0:
		return refuse(fmt.Sprintf("agent limit: all %d subagents of the run are used", m.Budget.Agents),
			"--max-agents", "do this work yourself")
	case count > left:
		return refuse(fmt.Sprintf("agent limit: only %d more are allowed", left),
			"--max-agents", "ask for fewer attempts")
	}
	if m.Outer != nil {
		if refusal, ok := m.Outer.admitSubagents(depth, count); !ok {
			return refusal, false
		}
	}
	m.delegated += count
	return note{}, true
}

// outOfSteps reports whether so many model calls are all that one agent may make for a task.
func (m *Meter) outOfSteps(taken int) bool { return m.Budget.Steps > 0 && taken >= m.Budget.Steps }

// nearlySpent names a budget that has a tenth left, or lasts for only a few more steps like the last.
func (m *Meter) nearlySpent(a *Agent, stepsTaken int, last agent.Usage) string {
	budget, used := m.Budget, m.Used()
	steps, tokens, cost := budget.Steps-stepsTaken, budget.Tokens-used.TotalTokens, budget.Cost-used.Cost
	remaining := m.Deadline.Remaining()
	allowed, allowance := m.allowanceLeft(a)
	switch {
	case budget.Steps > 0 && steps == 1:
		return "your next reply is your last"
	case budget.Steps > 0 && steps <= min(max(budget.Steps/10, 2), 5):
		return fmt.Sprintf("%d replies are left", steps)
	case allowance > 0 && allowed <= max(allowance/10, 2*last.TotalTokens):
		return fmt.Sprintf("%d tokens are left for your task", max(allowed, 0))
	case budget.Tokens > 0 && tokens <= max(budget.Tokens/10, 2*last.TotalTokens):
		return fmt.Sprintf("%d tokens are left for all agents", max(tokens, 0))
	case budget.Cost > 0 && cost <= max(budget.Cost/10, 2*last.Cost):
		return fmt.Sprintf("%.4g of the cost limit of %g is left for all agents", max(cost, 0), budget.Cost)
	case budget.Deadline > 0 && remaining <= max(budget.Deadline/10, min(budget.Deadline/3, time.Minute)):
		return fmt.Sprintf("%v are left", remaining.Round(time.Second))
	case m.Outer != nil:
		return m.Outer.nearlySpent(nil, stepsTaken, last)
	}
	return ""
}
