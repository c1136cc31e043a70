package gateway

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/nestbox/nestbox/internal/model"
)

// failure is an error as a program gets it. Type is OpenAI's name for its kind.
type failure struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    string `json:"code"`

	status int
	// final tells the client not to try again, and after how long to wait if it does.
	final bool
	after time.Duration
	// original, if set, is the provider's own body, which is sent in the place of one made of the fields.
	original []byte
}

// explain keeps a provider's status and body, by which programs recognise a rate limit or a full context window.
func (g *Gateway) explain(err error) failure {
	cause, ok := errors.AsType[*model.Error](err)
	if !ok {
		// OpenAI says this with 429, which clients retry.
		return failure{
			status: http.StatusPaymentRequired, final: true, Message: "nestbox: " + err.Error(),
			Type: "insufficient_quota", Code: "budget_spent",
		}
	}
	f := failure{
		status: cause.Status, after: cause.RetryAfter().Round(time.Second),
		Message: g.redactor.String(cause.Message), Type: "provider_error", Code: g.redactor.String(cause.Code()),
	}
	switch {
	case f.status < http.StatusBadRequest || f.status > 599:
		f.final, f.status = f.status != 0, http.StatusBadGateway
		f.Message = "nestbox: the model's server failed; nestbox's stderr and the run's journal say how"
	case json.Valid(cause.Body()):
		f.original = g.redactor.JSON(cause.Body())
	case f.status == http.StatusUnauthorized || f.status == http.StatusForbidden:
		// The message may quote a part of the key.
		f.Message = "nestbox: the provider refused the key or its rights; run `nestbox doctor` on the host"
	}
	return f
}

// body returns the failure in the shape that clients of the API read.
func (f failure) body(api model.API) json.RawMessage {
	if f.original != nil {
		return f.original
	}
	body := struct {
		Type  string  `json:"type,omitempty"`
		Error failure `json:"error"`
	}{Error: f}
	if api == model.MessagesAPI {
		body.Type, body.Error.Type = "error", anthropicType(f.status)
	}
	data, _ := json.Marshal(body) // Strings always encode.
	return data
}

func anthropicType(status int) string {
	named, ok := map[int]string{
		http.StatusBadRequest: "invalid_request_error", http.StatusUnauthorized: "authentication_error",
		http.StatusPaymentRequired: "billing_error", http.StatusForbidden: "permission_error",
		http.StatusNotFound: "not_found_error", http.StatusRequestEntityTooLarge: "request_too_large",
		http.StatusTooManyRequests: "rate_limit_error",
	}[status]
	if !ok {
		return "api_error"
	}
	return named
}
