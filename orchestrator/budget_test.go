package orchestrator

import (
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
)

const budgetScript = `
task loop
tokens 100
$ true
repeat
task delegate *
$ agent "$(echo {task} | { read -r _ rest; echo "$rest"; })"
task three
$ agent a; agent b; agent c
task hang
$ hang
task *
= done {task}
`

func TestStepsAreCountedForEachTurnAndAgent(t *testing.T) {
	w := newWorld(t)
	r := w.start(budgetScript, Options{Budget: Budget{Steps: 3}})
	_, err := r.Turn(t.Context(), "loop")
	w.wantError(err, ErrBudget, "no answer after 3 model calls")
	if advice := eventsOf[*journal.ToolResult](w, r)[1].Advice; advice == "" {
		t.Error("the model was not told that its next reply is its last")
	}
	w.turn(r, "delegate loop", "no answer after 3 model calls", "[exit code 3]")
}

func TestTokensAreSharedByAllAgents(t *testing.T) {
	w := newWorld(t)
	r := w.start(budgetScript, Options{Budget: Budget{Tokens: 2000}})
	_, err := r.Turn(t.Context(), "delegate loop")
	w.wantError(err, ErrBudget, "token limit")
	w.wantError(r.Err(), ErrBudget, "of 2000 tokens")
	w.check(r.End(err))
	sum := 0
	for _, reply := range eventsOf[*journal.ModelReply](w, r) {
		sum += reply.Usage.TotalTokens
	}
	end := eventsOf[*journal.RunEnd](w, r)[0]
	if end.Status != journal.StatusBudget || end.Usage.TotalTokens != sum || sum < 2000 || sum >= 2100 {
		t.Errorf("the run ended with %+v after replies of %d tokens", end, sum)
	}
}

func TestCostNeedsAPrice(t *testing.T) {
	w := newWorld(t)
	_, err := w.start(budgetScript, Options{Budget: Budget{Cost: 1}}).Turn(t.Context(), "loop")
	w.wantError(err, ErrOptions, "no price for scripted")

	options := w.model(budgetScript)
	options.Prices = map[string]Price{"scripted": {Input: 4000, CachedInput: 4000, Output: 4000}}
	priced, err := NewModel(options)
	w.check(err)
	_, err = w.start("", Options{Model: priced, Budget: Budget{Cost: 1}}).Turn(t.Context(), "loop")
	w.wantError(err, ErrBudget, "the run has cost 1.2 of 1")
}

func TestDepthAndAgentLimits(t *testing.T) {
	w := newWorld(t)
	r := w.start(budgetScript, Options{Budget: Budget{Depth: 2, Agents: 4}})
	w.turn(r, "delegate delegate delegate deepest", "depth limit: 2 levels")
	w.turn(r, "three", "done a\ndone b\nagent limit: all 4 subagents", "[exit code 3]")
}

func TestATreeOfAnyDepthFinishesWithOneSlot(t *testing.T) {
	w := newWorld(t)
	w.turn(w.start(budgetScript, Options{Budget: Budget{Parallel: 1}}), "delegate delegate three", "done c")
}

func TestTheDeadlineStopsACommand(t *testing.T) {
	w := newWorld(t)
	_, err := w.start(budgetScript, Options{Budget: Budget{Deadline: 300 * time.Millisecond}}).Turn(t.Context(), "hang")
	w.wantError(err, ErrBudget, "deadline of 300ms")
}
