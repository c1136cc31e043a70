package model

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

const (
	apiChat      = "chat"
	apiResponses = "responses"
)

// dialect is the form of one request: what this provider and model take.
type dialect struct {
	quirks
	model string
	// origin names who may be given back the opaque fields of the reply.
	origin      string
	responses   bool
	temperature *float64
	// limit bounds the reply, and is sent as limitName. It is 0 for a server that takes none.
	limit     int
	limitName string
	// signed is set where every turn of calls must bear a thought signature.
	signed bool
}

// quirks is what a server's refusals have taught about a model. A flag is never cleared.
type quirks struct {
	noMaxTokens, noMaxCompletionTokens, noMaxOutputTokens bool
	noTemperature, noStreamOptions, noInclude             bool
	noReasoning, needsReasoning, needsResponses           bool
	// ceiling is the largest reply limit that the model takes, or 0.
	ceiling int
}

type lessons struct {
	mu      sync.Mutex
	byModel map[string]quirks
}

func (c *Client) dialect(limit int) dialect {
	c.lessons.mu.Lock()
	d := dialect{quirks: c.lessons.byModel[c.config.Model], model: c.config.Model, limit: limit}
	c.lessons.mu.Unlock()

	provider, name := c.config.Provider, strings.ToLower(c.config.Model)
	reasons, newest := openAIFamily(name)
	reasons = reasons && (provider == "openai" || provider == "")
	// Another server may have a model of that name without the Responses API, so it has to ask for it.
	d.responses = c.config.API == apiResponses || c.config.API == "" && (d.needsResponses || newest && provider == "openai")
	d.origin = c.origin(d.responses)
	d.needsReasoning = d.needsReasoning || provider == "deepseek" || provider == "" && strings.Contains(name, "deepseek")
	d.signed = provider == "gemini" && !strings.Contains(name, "gemini-2")
	if !reasons && !d.noTemperature {
		d.temperature = c.config.Temperature
	}
	if d.ceiling > 0 {
		d.limit = min(limit, d.ceiling)
	}
	switch {
	case d.responses && !d.noMaxOutputTokens:
		d.limitName = "max_output_tokens"
	case !d.responses && !d.noMaxCompletionTokens && (reasons || provider == "openai" || d.noMaxTokens):
		d.limitName = "max_completion_tokens"
	case !d.responses && !d.noMaxTokens:
		d.limitName = "max_tokens"
	default:
		d.limit = 0
	}
	return d
}

// openAIFamily says whether name is that of an OpenAI reasoning model, and of one that needs the Responses API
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

func (c *Client) origin(responses bool) string {
	origin := strings.TrimSuffix(c.config.Provider, "-coding")
	if u, err := url.Parse(c.config.BaseURL); origin == "" && err == nil {
		origin = u.Host
	}
	// Behind a router, one vendor's signatures mean nothing to another.
	if vendor, _, ok := strings.Cut(c.config.Model, "/"); ok && (c.config.Provider == "openrouter" || c.config.Provider == "") {
		origin += "/" + vendor
	}
	if responses {
		return origin + " " + apiResponses
	}
	return origin + " " + apiChat
}

// adapt learns from the refusal of a request in dialect d, and says whether the next one will differ.
func (c *Client) adapt(d dialect, e *Error) bool {
	if e.meaning != http.StatusBadRequest && e.meaning != http.StatusUnprocessableEntity && e.meaning != http.StatusNotFound {
		return false
	}
	c.lessons.mu.Lock()
	defer c.lessons.mu.Unlock()
	q := c.lessons.byModel[d.model]
	names := func(parameter string) bool { return parameter != "" && strings.Contains(e.clues, parameter) }
	refused := containsAny(e.clues, "unsupported", "not support", "unknown", "unrecognized", "unexpected",
		"not permitted", "not allowed", "extra_forbidden", "deprecated", "only 1 is allowed")
	switch ceiling := ceilingIn(e.clues, d.limit); {
	case !d.responses && c.config.API == "" && containsAny(e.clues, "v1/responses", "responses api"):
		q.needsResponses = true
	case names(d.limitName) && ceiling > 0:
		if q.ceiling == 0 || ceiling < q.ceiling {
			q.ceiling = ceiling
		}
	case !refused && !d.responses && !d.needsReasoning && names("reasoning_content"):
		q.needsReasoning = true
	case !refused:
		return false
	case names(d.limitName):
		q.noMaxTokens = q.noMaxTokens || d.limitName == "max_tokens"
		q.noMaxCompletionTokens = q.noMaxCompletionTokens || d.limitName == "max_completion_tokens"
		q.noMaxOutputTokens = q.noMaxOutputTokens || d.responses
	case d.temperature != nil && names("temperature"):
		q.noTemperature = true
	case !d.responses && !d.noStreamOptions && (names("stream_options") || names("include_usage")):
		q.noStreamOptions = true
	case !d.responses && !d.noReasoning && names("reasoning_content"):
		q.noReasoning = true
	case d.responses && !d.noInclude && (names("encrypted content") || names("encrypted_content")):
		q.noInclude = true
	default:
		return false
	}
	c.lessons.byModel[d.model] = q
	return true
}

// ceilingIn finds the model's own bound in a complaint about the reply limit, or returns 0.
func ceilingIn(clues string, limit int) int {
	if !containsAny(clues, "at most", "maximum", "range", "less than", "greater than", "范围") {
		return 0
	}
	ceiling := 0
	for word := range strings.FieldsFuncSeq(clues, func(r rune) bool { return r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if n, err := strconv.Atoi(word); err == nil && n >= minReplyTokens && n < limit {
			ceiling = max(ceiling, n)
		}
	}
	return ceiling
}
