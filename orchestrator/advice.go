package orchestrator

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// maxFailures bounds how many different failures an agent's memory of them holds.
const maxFailures = 1000

// failures counts an agent's failed commands by the command and its result.
type failures struct {
	counts map[[sha256.Size]byte]int
	last   [sha256.Size]byte
}

// note counts a command, and returns how often it has now failed in just this way, if that looks like a loop. To run
// a failing test again after a change is no loop.
func (f *failures) note(script, result string, failed bool) int {
	key := sha256.Sum256([]byte(script + "\x00" + result))
	inARow := key == f.last
	if f.last = key; !failed {
		return 0
	}
	if f.counts == nil || len(f.counts) == maxFailures {
		f.counts = map[[sha256.Size]byte]int{}
	}
	if f.counts[key]++; inARow || f.counts[key] > 2 {
		return f.counts[key]
	}
	return 0
}

// advice is what the model is told after a result. It depends on the run's course, so a replay does not compare it.
func (n *node) advice(script, result string, failed bool) string {
	var text string
	if times := n.failures.note(script, result, failed); times > 1 {
		text += fmt.Sprintf("\n[this same command has now failed %d times with the same result; do not repeat it: "+
			"try another way, or say what blocks you]", times)
	}
	if left := n.nearlySpent(); left != "" && len(n.open) <= 1 {
		text += "\n[your budget is nearly spent: " + left + "; finish now, and answer with what you have]"
	}
	return text
}

// nearlySpent names a budget that lasts for only a few more steps, or has a tenth left.
func (n *node) nearlySpent() string {
	r, budget := n.run, n.run.options.Budget
	used, _ := r.ledger.totals()
	steps := budget.Steps - (n.steps - n.earlierSteps)
	tokens, cost := budget.Tokens-used.TotalTokens, budget.Cost-used.Cost
	remaining := r.deadline.Remaining()
	switch {
	case budget.Steps > 0 && steps == 1:
		return "your next reply is your last"
	case budget.Steps > 0 && steps <= min(max(budget.Steps/10, 2), 5):
		return fmt.Sprintf("%d replies are left", steps)
	case budget.Tokens > 0 && tokens <= max(budget.Tokens/10, 2*n.lastUsage.TotalTokens):
		return fmt.Sprintf("%d tokens are left for all agents", max(tokens, 0))
	case budget.Cost > 0 && cost <= max(budget.Cost/10, 2*n.lastUsage.Cost):
		return fmt.Sprintf("%.4g of the cost limit of %g is left for all agents", max(cost, 0), budget.Cost)
	case budget.Deadline > 0 && remaining <= max(budget.Deadline/10, min(budget.Deadline/3, time.Minute)):
		return fmt.Sprintf("%v are left", remaining.Round(time.Second))
	}
	return ""
}
