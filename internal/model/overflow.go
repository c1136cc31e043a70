package model

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const (
	// minReplyTokens is the least room for a reply that is worth a request.
	minReplyTokens = 1000
	// slackTokens allows for a server that counts a few tokens which it does not report.
	slackTokens = 16
)

// overflow is what a server reported about a request that does not fit. A number that it did not give is 0.
type overflow struct {
	window, prompt int
	// atLeast is set when the server stopped counting the prompt at the first token too many, as vLLM does.
	atLeast bool
}

func overflowOf(e *Error) (overflow, bool) {
	full := e.meaning == http.StatusRequestEntityTooLarge || e.code == zhipuOverflow || e.Mentions(
		"context length", "context_length", "context window", "context_window", "context size", "context_size",
		"context limit", "prompt is too long", "prompt too long", "input is too long", "too long and exceeds limit",
		"maximum model length", "maximum prompt length", "prompt exceeds max length", "prompt 超长",
		"exceeds the maximum number of tokens", "exceeded model token limit", "range of input length",
		"reduce the length of the messages", "input tokens exceed", "`inputs` tokens + `max_new_tokens`")
	if !full || e.rateLimited() || e.meaning == http.StatusPaymentRequired || e.meaning == http.StatusUnauthorized {
		return overflow{}, false
	}
	o := overflow{
		window: numberIn(e.text,
			`n_ctx"?: ?#`, `#(?: tokens)? maximum context`,
			`(?:context|model|prompt) (?:length|size|window)(?: is| of)?(?: only)? \(?#`,
			`> # maximum`, `context limit: \d+ \+ \d+ > #`, `tokens allowed \(?#`, `limit(?: of|:) #`,
			`input length should be \[1, #`, `must be <= #`),
		prompt: numberIn(e.text,
			`# input tokens`, `# tokens from the input`, "# `inputs` tokens", `context limit: # \+`),
		atLeast: e.Mentions("output tokens and your prompt contains") &&
			e.Mentions("at least", "characters"),
	}
	// The prompt may be itemised, so it is the total less the reply.
	if reply := numberIn(e.text, `# (?:in|for) the (?:completion|output)`); o.prompt == 0 && reply > 0 {
		o.prompt = max(0, numberIn(e.text, `requested (?:about )?# tokens`)-reply)
	}
	if o.atLeast && e.Mentions("characters") {
		o.prompt = 0
	}
	return o, true
}

// lowerLimit returns a reply limit below limit with which the same prompt may fit.
func (o overflow) lowerLimit(limit int) (int, bool) {
	room := o.window - o.prompt - slackTokens
	switch {
	case o.atLeast:
		room = min(room, limit/2)
	case o.prompt == 0:
		return 0, false
	}
	return room, room >= minReplyTokens && room < limit
}

// ReplyCeiling returns the model's own maximum from an error that refuses a reply limit as too large, or 0.
func (e *Error) ReplyCeiling(limit int) int {
	if !e.Mentions("at most", "maximum", "range", "less than", "greater than", "范围") {
		return 0
	}
	ceiling := 0
	separates := func(r rune) bool { return r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(e.text, separates) {
		if n, err := strconv.Atoi(word); err == nil && n >= minReplyTokens && n < limit {
			ceiling = max(ceiling, n)
		}
	}
	return ceiling
}

// numberIn returns the number at the # of the first pattern that matches, or 0. Patterns are compiled at each
// use, which is rare, so that start-up does not pay for them.
func numberIn(text string, patterns ...string) int {
	for _, pattern := range patterns {
		pattern = strings.Replace(pattern, "#", `(\d+(?:,\d{3})*)`, 1)
		if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
			n, _ := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
			return bounded(n)
		}
	}
	return 0
}
