package openai

import (
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/effort"
	"github.com/nestbox/nestbox/internal/model/signed"
)

// settings are the form of one request: the API and the parameters that this provider and model take.
type settings struct {
	quirks
	provider, model string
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
	effort effort.Level
	// cache and plan depend on the request, and are set by Encode.
	cache caching
	plan  signed.Plan
}

func newSettings(config model.Config, learned quirks) settings {
	s := settings{quirks: learned, model: config.Model, limit: config.MaxTokens, apiChosen: config.API != ""}
	provider, name := config.Provider, strings.ToLower(config.Model)
	reasons, newest := openAIFamily(name)
	s.provider, s.effort = provider, effortFor(config, learned)
	reasons = reasons && (atOpenAI(config) || provider == "")
	// Another server may have a model of that name without the Responses API, so it has to ask for that API first.
	prefersResponses := s.needsResponses && !s.noResponses || newest && atOpenAI(config)
	s.responses = config.API == apiResponses || !s.apiChosen && prefersResponses
	s.origin = originOf(config, s.responses)
	s.needsReasoning = s.needsReasoning || provider == model.DeepSeek ||
		provider == "" && strings.Contains(name, "deepseek")
	s.signed = provider == model.Gemini && !strings.Contains(name, "gemini-2")
	thinks := isClaude(name) && s.effort != "" && s.effort != effort.None
	if !reasons && !thinks && !s.noTemperature {
		s.temperature = config.Temperature
	}
	if s.ceiling > 0 {
		s.limit = min(s.limit, s.ceiling)
	}
	switch {
	case s.responses && !s.noMaxOutputTokens:
		s.limitName = "max_output_tokens"
	case !s.responses && !s.noMaxCompletionTokens && (reasons || atOpenAI(config) || s.noMaxTokens):
		s.limitName = "max_completion_tokens"
	case !s.responses && !s.noMaxTokens:
		s.limitName = "max_tokens"
	default:
		s.limit = 0
	}
	return s
}

// atOpenAI reports whether the server is OpenAI's or Azure's, which has the same APIs.
func atOpenAI(config model.Config) bool {
	return config.Provider == model.OpenAI || config.Provider == model.Azure
}

func isClaude(name string) bool { return strings.Contains(strings.ToLower(name), "claude") }

// openAIFamily reports whether name is that of an OpenAI reasoning model, and of one that needs the Responses API
// to reason and call tools at once.
func openAIFamily(name string) (reasons, newest bool) {
	name = strings.TrimPrefix(name, "ft:")
	if major, minor := gptVersion(name); major > 0 {
		reasons = major >= 5
		newest = major > 5 || minor >= 4
	} else if version, ok := strings.CutPrefix(name, "o"); ok {
		major, _ := leadingNumber(version)
		reasons = major > 0
	}
	reasons = reasons || strings.HasPrefix(name, "codex-")
	return reasons, reasons && (newest || strings.Contains(name, "codex") || strings.Contains(name, "-pro"))
}

// gptVersion returns zeros for a name that is not gpt-VERSION.
func gptVersion(name string) (major, minor int) {
	version, ok := strings.CutPrefix(name, "gpt-")
	if !ok {
		return 0, 0
	}
	major, rest := leadingNumber(version)
	if major == 35 {
		return 3, 5 // Azure leaves out the point.
	}
	minor, _ = leadingNumber(strings.TrimPrefix(rest, "."))
	return major, minor
}

func leadingNumber(text string) (int, string) {
	rest := strings.TrimLeft(text, "0123456789")
	n, _ := strconv.Atoi(text[:len(text)-len(rest)])
	return n, rest
}

// originOf is stored with opaque fields, so its form must not change.
func originOf(config model.Config, responses bool) string {
	if responses {
		return config.Origin() + " " + apiResponses
	}
	return config.Origin() + " " + apiChat
}
