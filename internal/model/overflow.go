package model

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

const (
	// minReplyTokens is the least room for a reply that is worth a request.
	minReplyTokens = 1000
	// slackTokens allows for a server that counts a few tokens which it does not report.
	slackTokens = 16
)

// overflow is what a server said of a request that does not fit. A number that it did not give is 0.
type overflow struct {
	window, prompt int
	// atLeast is set when the server stopped counting the prompt at the first token too many, as vLLM does.
	atLeast bool
}

func overflowOf(e *Error) (overflow, bool) {
	full := e.meaning == http.StatusRequestEntityTooLarge || e.code == zhipuOverflow || containsAny(e.clues,
		"context length", "context_length", "context window", "context_window", "context size", "context_size",
		"context limit", "prompt is too long", "prompt too long", "input is too long", "too long and exceeds limit",
		"maximum model length", "maximum prompt length", "prompt exceeds max length", "prompt 超长",
		"exceeds the maximum number of tokens", "exceeded model token limit", "range of input length",
		"reduce the length of the messages", "input tokens exceed", "`inputs` tokens + `max_new_tokens`")
	if !full || e.rateLimited() || e.meaning == http.StatusPaymentRequired || e.meaning == http.StatusUnauthorized {
		return overflow{}, false
	}
	o := overflow{
		window: numberIn(e.clues,
			`n_ctx"?: ?#`, `#(?: tokens)? maximum context`,
			`(?:context|model|prompt) (?:length|size|window)(?: is| of)?(?: only)? \(?#`,
			`> # maximum`, `context limit: \d+ \+ \d+ > #`, `tokens allowed \(?#`, `limit(?: of|:) #`,
			`input length should be \[1, #`, `must be <= #`),
		prompt: numberIn(e.clues,
			`# input tokens`, `# tokens from the input`, "# `inputs` tokens", `context limit: # \+`),
		atLeast: strings.Contains(e.clues, "output tokens and your prompt contains") &&
			containsAny(e.clues, "at least", "characters"),
	}
	// The prompt may be itemised, so it is the total less the reply.
	if reply := numberIn(e.clues, `# (?:in|for) the (?:completion|output)`); o.prompt == 0 && reply > 0 {
		o.prompt = max(0, numberIn(e.clues, `requested (?:about )?# tokens`)-reply)
	}
	if o.atLeast && strings.Contains(e.clues, "characters") {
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

// numberIn returns the number at the # of the first pattern that matches, or 0. Patterns are compiled at each
// use, which is rare, so that start-up does not pay for them.
func numberIn(text string, patterns ...string) int {
	for _, pattern := range patterns {
		if match := regexp.MustCompile(strings.Replace(pattern, "#", `(\d+(?:,\d{3})*)`, 1)).FindStringSubmatch(text); match != nil {
			n, _ := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
			return bounded(n)
		}
	}
	return 0
}
