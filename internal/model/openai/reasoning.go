package openai

import (
	"cmp"
	"strings"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/effort"
)

// chatReasoning has each provider's way to set the effort in a chat request. At most one field is set.
type chatReasoning struct {
	Effort effort.Level `json:"reasoning_effort,omitempty"`
	// Routed is OpenRouter's, which translates it for each model.
	Routed struct {
		Effort effort.Level `json:"effort"`
	} `json:"reasoning,omitzero"`
	// Thinking is how DeepSeek and Zhipu turn reasoning off.
	Thinking struct {
		Type string `json:"type"`
	} `json:"thinking,omitzero"`
}

// effortFor returns the user's level, or else one for a model that would not reason without it.
func effortFor(config model.Config, learned quirks) effort.Level {
	// The catalog misses that some other makers' models reason, so there the user's level is tried.
	if config.Traits.Known && !config.Traits.Reasons && (config.Effort == "" || atOpenAI(config)) {
		return ""
	}
	level := config.Effort
	if reasonsOnlyIfAsked(config) {
		level = cmp.Or(level, effort.Medium)
	}
	return level.Avoiding(learned.refusedEfforts)
}

func reasonsOnlyIfAsked(config model.Config) bool {
	name := strings.ToLower(config.Model)
	switch {
	case config.Provider == model.OpenRouter && isClaude(name):
		return true
	case config.Provider == model.OpenRouter, config.Provider == "":
		name = strings.TrimPrefix(name, "openai/")
	case !atOpenAI(config):
		return false
	}
	major, minor := gptVersion(name)
	// Before 5.1 they all reason, and the -pro and -chat models have one level of their own.
	return (major > 5 || major == 5 && minor > 0) && !strings.Contains(name, "-pro") && !strings.Contains(name, "-chat")
}

func (s settings) chatReasoning() chatReasoning {
	var r chatReasoning
	switch maker := strings.TrimSuffix(s.provider, "-coding"); {
	case maker == model.OpenRouter:
		r.Routed.Effort = s.effort
	case s.effort == effort.None && (maker == model.DeepSeek || maker == model.Zhipu):
		r.Thinking.Type = "disabled"
	default:
		r.Effort = s.effort
	}
	return r
}
