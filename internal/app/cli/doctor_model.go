package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/format"
)

// checkModel makes one round trip: the model calls a tool, and then takes its result. Only that second request shows
// whether the server takes back its own reasoning, and whether it has cached the first.
func (d *doctor) checkModel(ctx context.Context, cfg *config.Config) {
	model, err := newModel(cfg)
	if !d.passes("model", err) {
		return
	}
	tooSlow := errors.New("no reply in 2 minutes; check --base-url and the server's log")
	ask := func(request agent.Request) (agent.Reply, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, tooSlow)
		defer cancel()
		return model.Complete(ctx, request)
	}
	request, who := probeRequest(cfg.Model), cfg.Model+" at "+cfg.BaseURL
	first, err := ask(request)
	switch {
	case !d.passes("model", err):
		return
	case first.Cut:
		d.print("warn", "model", who+" answers, but ran into the reply limit; raise --reply-tokens, or lower --effort")
		return
	case len(first.Message.Calls) == 0:
		d.print("warn", "model", who+" answers, but did not call a tool; choose a --model that can")
		return
	}
	request.Messages = append(request.Messages, first.Message)
	for _, call := range first.Message.Calls {
		request.Messages = append(request.Messages, agent.Message{Role: agent.RoleTool, CallID: call.ID, Text: "pong"})
	}
	second, err := ask(request)
	if err != nil {
		d.passes("model", fmt.Errorf("%s calls a tool, but does not take its result: %w", cfg.Model, err))
		return
	}
	d.print("ok", "model", who+" answers and calls tools")
	d.reportCaching(second.Usage)
	d.reportReasoning(first, second)
	d.reportCost(first.Usage.Plus(second.Usage))
}

// probeRequest asks for a little reasoning and a call. It is just long enough for a provider to cache it.
func probeRequest(model string) agent.Request {
	const filler = "This line only makes the prompt long enough for the provider to cache it.\n"
	// Each line has about 15 tokens. Most providers cache from 1,024 on, and these two from up to 4,096.
	lines := 90
	if name := strings.ToLower(model); strings.Contains(name, "claude") || strings.Contains(name, "gemini") {
		lines = 320
	}
	return agent.Request{
		Messages: []agent.Message{
			{Role: agent.RoleSystem, Text: "This is a test of your connection.\n" + strings.Repeat(filler, lines)},
			{Role: agent.RoleUser, Text: "Work out the sum of the primes from 100 to 130, and call the tool ping " +
				"once with it. Then answer with the word that it returns."},
		},
		Tools: []agent.ToolSpec{{
			Name: "ping", Description: "Ping.",
			Parameters: json.RawMessage(`{"type":"object","properties":{"sum":{"type":"integer"}}}`),
		}},
	}
}

func (d *doctor) reportCaching(second agent.Usage) {
	if second.CachedTokens == 0 {
		d.print("note", "caching", "the second call reported no cached tokens; each step may pay for the whole history")
		return
	}
	d.print("ok", "caching", fmt.Sprintf("the second call read %d of its %d prompt tokens from the cache",
		second.CachedTokens, second.PromptTokens))
}

func (d *doctor) reportReasoning(first, second agent.Reply) {
	switch tokens := first.Usage.ReasoningTokens + second.Usage.ReasoningTokens; {
	case tokens > 0:
		d.print("ok", "reasoning", "the model reasoned for "+format.Plural(tokens, "token"))
	case first.Message.Reasoning+second.Message.Reasoning != "":
		d.print("ok", "reasoning", "the model reasoned")
	default:
		d.print("note", "reasoning", "the model showed none for this small task; if it can reason, raise --effort")
	}
}

func (d *doctor) reportCost(total agent.Usage) {
	text := "this check used " + format.Spent(total)
	if !total.Priced {
		d.print("note", "cost", text+"; no price is known, so --max-cost needs --price")
		return
	}
	d.print("ok", "cost", text)
}
