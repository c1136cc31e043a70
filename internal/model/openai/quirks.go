package openai

import (
	"net/http"
	"slices"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/effort"
)

// quirks are what a server's refusals have shown about a model. A flag is never cleared.
type quirks struct {
	noMaxTokens, noMaxCompletionTokens, noMaxOutputTokens bool
	noTemperature, noStreamOptions, noInclude             bool
	noReasoning, needsReasoning, needsResponses           bool
	noResponses, noCache                                  bool
	refusedEfforts                                        effort.Set
	// ceiling is the largest reply limit that the model takes, or 0.
	ceiling int
}

func (d *dialect) quirksOf(name string) quirks {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.learned[name]
}

// learn records a quirk from the refusal of a request made with s, and reports whether it found one.
func (d *dialect) learn(s settings, e *model.Error) bool {
	// A proxy may pass on the advice to use an API that it lacks. Chat Completions may still work without reasoning.
	absent := []int{http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	lacksResponses := s.responses && s.needsResponses && !s.noResponses && s.effort != "" &&
		slices.Contains(absent, e.Status)
	if !e.BadRequest() && !lacksResponses {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	q := d.learned[s.model]
	aboutLimit := s.limitName != "" && e.Mentions(s.limitName)
	refused := e.Mentions("unsupported", "not support", "unknown", "unrecognized", "unexpected",
		"not permitted", "not allowed", "extra_forbidden", "deprecated", "only 1 is allowed")
	switch ceiling := e.ReplyCeiling(s.limit); {
	case !s.responses && !s.apiChosen && !s.noResponses && e.Mentions("v1/responses", "responses api"):
		q.needsResponses = true
	case lacksResponses:
		q.noResponses = true
	case s.effort != "" && e.Mentions("effort", "reasoning is mandatory", "reasoning value", "think value",
		"support thinking", "thinking level", "thinking mode cannot"):
		q.refusedEfforts = q.refusedEfforts.With(s.effort)
	case (s.cache.sendsKey || s.cache.inParts) && e.Mentions("prompt_cache_key", "cache_control"),
		s.cache.inParts && s.provider != model.OpenRouter && e.Mentions("content") && e.Mentions("string"):
		q.noCache = true
	case aboutLimit && ceiling > 0:
		if q.ceiling == 0 || ceiling < q.ceiling {
			q.ceiling = ceiling
		}
	case !refused && !s.responses && !s.needsReasoning && e.Mentions("reasoning_content"):
		q.needsReasoning = true
	case !refused:
		return false
	case aboutLimit:
		q.noMaxTokens = q.noMaxTokens || s.limitName == "max_tokens"
		q.noMaxCompletionTokens = q.noMaxCompletionTokens || s.limitName == "max_completion_tokens"
		q.noMaxOutputTokens = q.noMaxOutputTokens || s.responses
	case s.temperature != nil && e.Mentions("temperature"):
		q.noTemperature = true
	case !s.responses && !s.noStreamOptions && e.Mentions("stream_options", "include_usage"):
		q.noStreamOptions = true
	case !s.responses && !s.noReasoning &&
		(e.Mentions("reasoning_content") || s.takesReasoning() && !s.needsReasoning && e.Mentions("reasoning")):
		q.noReasoning = true
	case s.responses && !s.noInclude && e.Mentions("encrypted content", "encrypted_content"):
		q.noInclude = true
	default:
		return false
	}
	d.learned[s.model] = q
	return true
}
