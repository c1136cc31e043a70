package model

import (
	"net/http"
	"sync/atomic"
)

// replyLimit is the limit on one model's replies. Unless the user has set it, it grows when a reply is cut.
type replyLimit struct {
	first, most int
	// raised is 0 at first, and negative once the server has refused a raised limit.
	raised atomic.Int64
}

func newReplyLimit(given, fitted Config) *replyLimit {
	l := &replyLimit{first: fitted.MaxTokens, most: fitted.MaxTokens}
	if given.MaxTokens == 0 {
		l.most = maxReplyLimit
	}
	return l
}

func (l *replyLimit) current() int { return max(l.first, int(l.raised.Load())) }

func (l *replyLimit) raise() {
	if old := l.raised.Load(); old >= 0 {
		l.raised.CompareAndSwap(old, int64(min(4*l.current(), l.most)))
	}
}

// withdraw goes back to the first limit for good, and reports whether that is below the one that was sent.
func (l *replyLimit) withdraw(sent int) bool {
	if sent > l.first {
		l.raised.Store(-1)
	}
	return sent > l.first
}

// limitMayCause reports whether a lower reply limit might have been accepted. A router refuses one that the account's
// credit does not cover.
func (e *Error) limitMayCause() bool {
	return e.BadRequest() || e.meaning == http.StatusPaymentRequired
}
