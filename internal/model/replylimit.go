package model

import (
	"net/http"
	"sync"
)

// replyLimit is the limit on one model's replies. Unless the user has set it, it grows when a reply is cut, and falls
// when the server refuses it.
type replyLimit struct {
	least, first, most int

	mu  sync.Mutex
	now int
}

func newReplyLimit(given, fitted Config) *replyLimit {
	first := fitted.MaxTokens
	l := &replyLimit{least: first, first: first, most: first, now: first}
	if given.MaxTokens == 0 {
		l.least, l.most = firstReplyLimit, maxReplyLimit
	}
	return l
}

func (l *replyLimit) current() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.now
}

func (l *replyLimit) raise() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now = min(4*l.now, l.most)
}

// lower reports whether the request that failed is worth sending with a lower limit, and if so lowers it for good.
// A raised limit is given up on suspicion, and the catalog's only if the server blames it.
func (l *replyLimit) lower(sent int, failure *Error) bool {
	_, overflows := overflowOf(failure)
	// A router refuses a limit that the account's credit does not cover.
	refused := failure.BadRequest() || failure.meaning == http.StatusPaymentRequired
	blamed := refused && !overflows &&
		failure.Mentions("max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens")
	var lower int
	switch {
	case sent > l.first && (refused || overflows || failure.aboveRateLimit()):
		lower = l.first
	case sent > l.least && (blamed || failure.aboveRateLimit()):
		lower = max(sent/2, l.least)
	default:
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now, l.most = min(l.now, lower), min(l.most, lower)
	return true
}
