package model

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/nestbox/nestbox/internal/base/urlerror"
)

const (
	checkURL = "Check --base-url or NESTBOX_BASE_URL, which usually ends in /v1"
	tryAgain = "Try again"

	maxMessageRunes = 600
	// A key shorter than this is a placeholder, and hiding it would garble every message.
	minKeyLength = 4
	// A key shorter than this may be a word, such as "token", that errors are told apart by.
	minSecretLength = 16
)

// ErrBrokeOff is a stream that ended before its reply was complete. It is retried.
var ErrBrokeOff = errors.New("broke off its reply")

var (
	errTooLarge = fmt.Errorf("sent a reply that is too large: the limit is %d MiB", maxReplyBytes>>20)
	errTooMany  = fmt.Errorf("sent a reply with too many calls: the limit is %d", MaxCalls)
	errEndless  = fmt.Errorf("sent a stream that is too large: the limit is %d MiB", maxStreamBytes>>20)
	errStalled  = errors.New("stalled")
)

// Error is a request that failed. It is one line of printable text, and never holds the API key.
type Error struct {
	// Status is the HTTP status of a refused request, and zero for other failures.
	Status int
	// Message is the provider's own words if it gave any, or else the network's.
	Message string
	// Refused marks a reply that the model declined to give, or that a filter stopped.
	Refused bool

	server, what, remedy string
	// text is the provider's whole error text, in lower case. It is for matching and is never shown.
	text string
	// body is what came with Status, unless it quotes the key.
	body []byte
	// code is the provider's name or number for the failure.
	code string
	// meaning is Status, or the status that an error inside a reply stands for.
	meaning int
	// retries is how many retries such a failure deserves at most.
	retries int
	// after is the wait that the server asked for.
	after time.Duration
	// throttled marks a rate limit, which concerns every caller.
	throttled bool
}

func (e *Error) Error() string {
	text := fmt.Sprintf("the model server at %s %s", e.server, e.what)
	if e.Message != "" {
		text += ": " + e.Message
	}
	if e.remedy != "" {
		text = strings.TrimSuffix(text, ".") + ". " + e.remedy
	}
	return text
}

// Code is the provider's name for the failure, if it gave one.
func (e *Error) Code() string { return e.code }

// Body is the body of a refusal as the provider sent it, or nil if that quotes the key.
func (e *Error) Body() []byte { return e.body }

// RetryAfter is the wait that the server asked for, or 0.
func (e *Error) RetryAfter() time.Duration { return e.after }

// Mentions reports whether the provider's error text holds any of the phrases, which must be in lower case.
func (e *Error) Mentions(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(e.text, phrase) })
}

// BadRequest reports whether the server refused the request for its form, so that another form may be accepted.
func (e *Error) BadRequest() bool {
	return e.meaning == http.StatusBadRequest || e.meaning == http.StatusUnprocessableEntity ||
		e.meaning == http.StatusNotFound
}

// explain makes any failure fit to show. The result wraps nothing, since a cause may quote the key.
func (c *Client) explain(err error) *Error {
	var e *Error
	switch {
	case errors.As(err, &e):
	case errors.Is(err, errStalled):
		e = &Error{
			what:   fmt.Sprintf("stalled, with nothing sent for %v", c.config.StallTimeout),
			remedy: "Try again, or allow a slow model a longer stall timeout", retries: FewRetries,
		}
	case errors.Is(err, ErrBrokeOff):
		e = &Error{what: err.Error(), remedy: tryAgain, retries: ManyRetries}
	case errors.Is(err, errTooLarge), errors.Is(err, errTooMany), errors.Is(err, errEndless):
		e = &Error{what: err.Error(), remedy: "Ask for less at once, or lower --reply-tokens"}
	default:
		e = &Error{what: "cannot be asked", Message: err.Error()}
	}
	if e.Status == http.StatusUnauthorized && c.config.APIKey == "" {
		e.remedy = "No API key is set: put one in NESTBOX_API_KEY"
	}
	if e.code == zhipuArrears && c.config.Provider == Zhipu {
		e.remedy += ". For a Coding Plan key, use --provider zhipu-coding"
	}
	e.server, e.what, e.Message = c.clean(c.config.BaseURL), c.clean(e.what), c.clean(e.Message)
	e.code, e.text = c.clean(e.code), strings.ReplaceAll(e.text, c.secret(), "")
	if c.quotesKey(e) {
		e.body = nil
	}
	return e
}

// quotesKey also finds a key that is partly masked, as providers quote one that they do not accept.
func (c *Client) quotesKey(e *Error) bool {
	const telling = 6
	key, text := c.config.APIKey, string(e.body)
	if len(key) < minKeyLength {
		return false
	}
	if e.Status != http.StatusUnauthorized && e.Status != http.StatusForbidden {
		return strings.Contains(text, key) || strings.Contains(text, url.QueryEscape(key))
	}
	for i := 0; i+telling <= len(key); i++ {
		if strings.Contains(text, key[i:i+telling]) {
			return true
		}
	}
	return strings.Contains(text, key[len(key)-minKeyLength:])
}

// secret is the key as it would appear in Error.text, or "" for a placeholder.
func (c *Client) secret() string {
	if len(c.config.APIKey) < minSecretLength {
		return ""
	}
	return strings.ToLower(c.config.APIKey)
}

// clean hides the key first, so that shortening the text cannot leave a part of it.
func (c *Client) clean(text string) string {
	if key := c.config.APIKey; len(key) >= minKeyLength {
		text = strings.NewReplacer(key, "[key]", url.QueryEscape(key), "[key]").Replace(text)
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	runes := []rune(strings.Join(words, " "))
	if len(runes) > maxMessageRunes {
		return string(runes[:maxMessageRunes]) + "…"
	}
	return string(runes)
}

func connectionError(err error) *Error {
	err = urlerror.Cause(err)
	retries := ManyRetries
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		retries = FewRetries
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		retries = 0
	}
	return &Error{
		retries: retries,
		what:    "cannot be reached",
		Message: err.Error(),
		remedy:  "Check that it is running, and check --base-url or NESTBOX_BASE_URL",
	}
}

// UnreadableError is an event that cannot be decoded. Before a reply has begun it suggests a wrong URL. After that
// it is a transient fault.
func UnreadableError(data []byte, err error, begun bool) *Error {
	e := &Error{what: fmt.Sprintf("sent a reply that cannot be read (%v)", err), Message: string(data)}
	if begun {
		e.remedy, e.retries = tryAgain, FewRetries
	} else {
		e.remedy = checkURL
	}
	return e
}

// TransientError is a reply that the server gave up on. what completes the sentence "the model server ...", and
// retries is FewRetries or ManyRetries.
func TransientError(what, reason string, retries int) *Error {
	return &Error{what: what, Message: reason, remedy: tryAgain, retries: retries}
}

// FilteredError is a reply that the provider's content filter stopped.
func FilteredError() *Error {
	return &Error{what: "stopped the reply with its content filter", remedy: "Reword the task", Refused: true}
}

// RefusedError is a reply in which the model declined the request. cause is its words or the provider's, or empty.
func RefusedError(cause string) *Error {
	return &Error{
		what: "refused the request", Message: cause, remedy: "Reword the task, or use another model", Refused: true,
	}
}

// WindowFullError is a reply that ended at once because the prompt fills the context window.
func WindowFullError(reason string) *Error {
	return &Error{what: "ended the reply", Message: reason, text: "context window"}
}
