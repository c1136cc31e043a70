package openai

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/model"
)

// settings are the form of one request: the API and the parameters that this provider and model take.
type settings struct {
	quirks
	model string
	// origin names the provider and API that the reply's opaque fields may be sent back to.
	origin    string
	responses bool
	// apiChosen is set if the user has named the API.
	apiChosen   bool
	temperature *float64
	// limit bounds the reply, and is sent as limitName. It is 0 for a server that takes none.
	limit     int
	limitName string
	// signed is set where every turn of calls must carry a thought signature.
	signed bool
}

func newSettings(config model.Config, learned quirks) settings {
	s := settings{quirks: learned, model: config.Model, limit: config.MaxTokens, apiChosen: config.API != ""}
	provider, name := config.Provider, strings.ToLower(config.Model)
	reasons, newest := openAIFamily(name)
	reasons = reasons && (provider == model.OpenAI || provider == "")
	// Another server may have a model of that name without the Responses API, so it has to ask for that API first.
	prefersResponses := s.needsResponses || newest && provider == model.OpenAI
	s.responses = config.API == apiResponses || !s.apiChosen && prefersResponses
	s.origin = originOf(config, s.responses)
	s.needsReasoning = s.needsReasoning || provider == model.DeepSeek ||
		provider == "" && strings.Contains(name, "deepseek")
	s.signed = provider == model.Gemini && !strings.Contains(name, "gemini-2")
	if !reasons && !s.noTemperature {
		s.temperature = config.Temperature
	}
	if s.ceiling > 0 {
		s.limit = min(s.limit, s.ceiling)
	}
	switch {
	case s.responses && !s.noMaxOutputTokens:
		s.limitName = "max_output_tokens"
	case !s.responses && !s.noMaxCompletionTokens && (reasons || provider == model.OpenAI || s.noMaxTokens):
		s.limitName = "max_completion_tokens"
	case !s.responses && !s.noMaxTokens:
		s.limitName = "max_tokens"
	default:
		s.limit = 0
	}
	return s
}

// openAIFamily reports whether name is that of an OpenAI reasoning model, and of one that needs the Responses API
// to reason and call tools at once.
func openAIFamily(name string) (reasons, newest bool) {
	name = strings.TrimPrefix(name, "ft:")
	if version, ok := strings.CutPrefix(name, "gpt-"); ok {
		major, rest := leadingNumber(version)
		minor, _ := leadingNumber(strings.TrimPrefix(rest, "."))
		// Azure writes gpt-3.5 as gpt-35.
		reasons = major >= 5 && major != 35
		newest = major > 5 || minor >= 4
	} else if version, ok := strings.CutPrefix(name, "o"); ok {
		major, _ := leadingNumber(version)
		reasons = major > 0
	}
	reasons = reasons || strings.HasPrefix(name, "codex-")
	return reasons, reasons && (newest || strings.Contains(name, "codex") || strings.Contains(name, "-pro"))
}

func leadingNumber(text string) (int, string) {
	rest := strings.TrimLeft(text, "0123456789")
	n, _ := strconv.Atoi(text[:len(text)-len(rest)])
	return n, rest
}

// originOf is stored with opaque fields, so its form must not change.
func originOf(config model.Config, responses bool) string {
	origin := strings.TrimSuffix(config.Provider, "-coding")
	if u, err := url.Parse(config.BaseURL); origin == "" && err == nil {
		origin = u.Host
	}
	// Behind a router, one vendor's signatures mean nothing to another.
	routed := config.Provider == model.OpenRouter || config.Provider == ""
	if vendor, _, ok := strings.Cut(config.Model, "/"); ok && routed {
		origin += "/" + vendor
	}
	if responses {
		return origin + " " + apiResponses
	}
	return origin + " " + apiChat
}
