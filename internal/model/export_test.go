package model

const (
	DefaultRetries  = defaultRetries
	FirstWait       = firstWait
	MaxWait         = maxWait
	MaxRetryAfter   = maxRetryAfter
	Spacing         = spacing
	MaxMessageRunes = maxMessageRunes
	MaxReplyBytes   = maxReplyBytes
	MaxEventBytes   = maxEventBytes
)

func (e *Error) Retries() int { return e.retries }
