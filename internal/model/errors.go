package model

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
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

var (
	errBrokeOff = errors.New("broke off its reply")
	errTooLarge = fmt.Errorf("sent a reply that is too large: the limit is %d MiB", maxReplyBytes>>20)
	errTooMany  = fmt.Errorf("sent a reply with too many calls: the limit is %d", maxCalls)
	errEndless  = fmt.Errorf("sent a stream that is too large: the limit is %d MiB", maxStreamBytes>>20)
	errStalled  = errors.New("stalled")
)

// Error is a request that failed. It is one line of printable text, and never holds the API key.
type Error struct {
	// Status is the HTTP status of a refused request, and zero for other failures.
	Status int
	// Message is the provider's own words if it gave any, or else the network's.
	Message string

	server, what, remedy string
	// clues is the provider's whole account of the failure, in lower case. It is matched and never shown.
	clues string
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

// explain makes any failure fit to show. The result wraps nothing, since a cause may quote the key.
func (c *Client) explain(err error) *Error {
	var e *Error
	switch {
	case errors.As(err, &e):
	case errors.Is(err, errBrokeOff):
		e = &Error{what: err.Error(), remedy: tryAgain, retries: manyRetries}
	case errors.Is(err, errStalled):
		e = &Error{
			what:   fmt.Sprintf("stalled, with nothing sent for %v", c.config.StallTimeout),
			remedy: "Try again, or allow a slow model a longer stall timeout", retries: fewRetries,
		}
	case errors.Is(err, errTooLarge), errors.Is(err, errTooMany), errors.Is(err, errEndless):
		e = &Error{what: err.Error(), remedy: "Ask for less at once, or lower --reply-tokens"}
	default:
		e = &Error{what: "cannot be asked", Message: err.Error()}
	}
	if e.Status == http.StatusUnauthorized && c.config.APIKey == "" {
		e.remedy = "No API key is set: put one in NESTBOX_API_KEY"
	}
	if e.code == zhipuArrears && c.config.Provider == "zhipu" {
		e.remedy += ". For a Coding Plan key, use --provider zhipu-coding"
	}
	e.server, e.what, e.Message = c.clean(c.config.BaseURL), c.clean(e.what), c.clean(e.Message)
	e.code, e.clues = c.clean(e.code), strings.ReplaceAll(e.clues, c.secret(), "")
	return e
}

// secret is the key as clues would spell it, or "" for a placeholder.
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
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	retries := manyRetries
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		retries = fewRetries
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

func unreadable(data []byte, err error) *Error {
	return &Error{what: fmt.Sprintf("sent a reply that cannot be read (%v)", err), Message: string(data), remedy: checkURL}
}
