package anthropic

import (
	"cmp"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/effort"
)

// quirks are what a server's refusals have shown about a model. A flag is never cleared.
type quirks struct {
	noTemperature, noCache                        bool
	noAdaptive, noBudget, noDisplay, alwaysThinks bool
	// wholeTurns is set if the model can think only in a turn that began with thinking.
	wholeTurns     bool
	refusedEfforts effort.Set
	// ceiling is the largest reply limit that the model takes, or 0.
	ceiling int
}

func (d *dialect) quirksOf(name string) quirks {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.learned[name]
}

// learn records a quirk from the refusal of a request, and reports whether it found one.
func (d *dialect) learn(s settings, sent request, e *model.Error) bool {
	if !e.BadRequest() {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	q, thought := d.learned[s.model], cmp.Or(sent.Thinking, &thinking{})
	// An error about a block of the history has its path, and says nothing of the parameter.
	aboutThinking := e.Mentions("thinking") && !e.Mentions("messages.", "signature")
	switch ceiling := e.ReplyCeiling(s.limit); {
	case ceiling > 0 && e.Mentions("max_tokens") && !e.Mentions("budget_tokens"):
		q.ceiling = min(cmp.Or(q.ceiling, ceiling), ceiling)
	case s.temperature != nil && e.Mentions("temperature"):
		q.noTemperature = true
	case !s.noCache && e.Mentions("cache_control"):
		q.noCache = true
	case thought.Type == budgeted && !s.wholeTurns && e.Mentions("must start with a thinking block"):
		q.wholeTurns = true
	case thought.Display != "" && e.Mentions("display"):
		q.noDisplay = true
	case s.effort != "" && e.Mentions("effort", "output_config") && !e.Mentions(adaptive):
		q.refusedEfforts = q.refusedEfforts.With(s.effort)
	case aboutThinking && thought.Type == adaptive:
		q.noAdaptive = true
	case aboutThinking && thought.Type == budgeted:
		q.noBudget = true
	case aboutThinking && thought.Type == disabled:
		q.alwaysThinks = true
	default:
		return false
	}
	d.learned[s.model] = q
	return true
}
