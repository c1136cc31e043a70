package orchestrator

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// forEachClaude runs a test on the two ways to Claude, with a scripted server that keeps Anthropic's cache.
func forEachClaude(t *testing.T, script string, test func(*world, *Run)) {
	for _, route := range []ModelOptions{
		{Provider: "anthropic", API: "messages", Model: "claude-sonnet-5-5"},
		{Provider: "openrouter", Model: "anthropic/claude-sonnet-5.5"},
	} {
		t.Run(route.Provider, func(t *testing.T) {
			w := newWorld(t)
			route.BaseURL = w.model(script).BaseURL
			model, err := NewModel(route)
			w.check(err)
			test(w, w.start("", Options{Model: model, Budget: Budget{Parallel: 4}}))
		})
	}
}

// usages returns the usage of each model call, by agent.
func (w *world) usages(r *Run) map[string][]agent.Usage {
	byAgent := map[string][]agent.Usage{}
	for _, reply := range eventsOf[*journal.ModelReply](w, r) {
		byAgent[reply.Agent] = append(byAgent[reply.Agent], reply.Usage)
	}
	return byAgent
}

// docs/design/performance.md gives the figure that this logs.
func TestCachingPaysOverThirtySteps(t *testing.T) {
	const readPrice, writePrice, target = 0.1, 1.25, 0.2
	script := "task *\n"
	for step := range 29 {
		script += fmt.Sprintf("think Step %d.\n$ printf 'line %%s of the output\\n' {1..%d}\n", step, 40+step%5*40)
		if step == 15 {
			// The provider does not look back over so many blocks by itself.
			script += strings.Repeat("+ echo more\n", 25)
		}
	}
	forEachClaude(t, script+"= done", func(w *world, r *Run) {
		w.turn(r, "work", "done")
		var total agent.Usage
		steps := w.usages(r)[journal.Root]
		for i, u := range steps {
			total = total.Plus(u)
			if i > 0 && u.CachedTokens != steps[i-1].PromptTokens {
				w.Errorf("step %d read %d tokens of the %d before it", i+1, u.CachedTokens, steps[i-1].PromptTokens)
			}
		}
		read, written, all := float64(total.CachedTokens), float64(total.CacheWriteTokens), float64(total.PromptTokens)
		share := (all - read - written + readPrice*read + writePrice*written) / all
		w.Logf("%d steps with %.0f prompt tokens paid %.3f of the uncached price", len(steps), all, share)
		if len(steps) != 30 || share > target {
			w.Errorf("the target is %v over 30 steps", target)
		}
	})
}

func TestFirstSiblingWarmsTheCache(t *testing.T) {
	const script = "task delegate\n$ agent a & agent b & agent c & agent d & wait\ntask *\ndelay 100ms\n= done"
	wantOneWriter := func(w *world, r *Run) {
		var read []int
		for id, calls := range w.usages(r) {
			if id != journal.Root && calls[0].CachedTokens > 0 {
				read = append(read, calls[0].CachedTokens)
			}
		}
		if len(read) != 3 {
			w.Errorf("of four agents, these read the shared prefix: %v", read)
		}
	}
	t.Run("subagents", func(t *testing.T) {
		forEachClaude(t, script, func(w *world, r *Run) {
			w.turn(r, "delegate", "done")
			wantOneWriter(w, r)
		})
	})
	t.Run("rows", func(t *testing.T) {
		forEachClaude(t, script, func(w *world, r *Run) {
			_, err := w.mapAll(r, Fanout{Tasks: []string{"a", "b", "c", "d"}})
			w.check(err)
			wantOneWriter(w, r)
		})
	})
}
