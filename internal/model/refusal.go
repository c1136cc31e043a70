package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/model/loosejson"
)

const (
	zhipuArrears  = "1113"
	zhipuOverflow = "1261"
	// maxNesting bounds the search for an error that gateways have wrapped in their own.
	maxNesting = 4
)

func statusError(resp *http.Response, body []byte) *Error {
	status := resp.StatusCode
	e := &Error{Status: status, what: strings.TrimSpace(fmt.Sprintf("answered %d %s", status, http.StatusText(status)))}
	if status < http.StatusBadRequest {
		e.Message = "it points to " + cmp.Or(resp.Header.Get("Location"), "no other URL")
		e.remedy = "The key is not sent after such a redirect. If you trust that server, name it with --base-url"
		return e
	}
	e.read(body, 0)
	e.meaning, e.body = status, body
	e.classify()
	// Anthropic's and OpenAI's servers know best whether a failure will pass.
	switch resp.Header.Get("X-Should-Retry") {
	case "true":
		e.retries = ManyRetries
	case "false":
		e.retries = 0
	}
	e.after = cmp.Or(retryAfter(resp.Header), e.after)
	return e
}

// ReportedError is an error inside a reply whose status was 200.
func ReportedError(body []byte) *Error {
	e := &Error{what: "reported an error"}
	e.read(body, 0)
	if e.meaning == 0 && e.Mentions("invalid_request") {
		e.meaning = http.StatusBadRequest
	}
	e.classify()
	return e
}

// read finds the provider's message and codes in an error's body, and falls back on the whole body. It leaves out
// other fields, which may quote the conversation.
func (e *Error) read(body []byte, depth int) {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) == 1 {
		body = list[0] // Gemini's form.
	}
	var f struct {
		Error                     json.RawMessage
		Message, Msg, Detail      loosejson.String
		Code, Type, Param, Status loosejson.String
		StatusCode                loosejson.String `json:"status_code"`
		Window                    loosejson.String `json:"n_ctx"`
		Metadata                  struct{ Raw loosejson.String }
	}
	text := string(body)
	if json.Unmarshal(body, &text) != nil {
		_ = json.Unmarshal(body, &f) // Whatever has the expected type is filled in.
	}
	e.code = cmp.Or(string(f.Code), e.code)
	for _, field := range []loosejson.String{f.Code, f.Status, f.StatusCode} {
		if n, err := strconv.Atoi(string(field)); err == nil && n >= 400 && n < 600 {
			e.meaning = n
		}
	}
	e.text += strings.ToLower(fmt.Sprintf("%s %s %s\n", f.Code, f.Type, f.Param))
	words := string(cmp.Or(f.Message, f.Msg, f.Detail))
	if loosejson.Present(f.Error) && depth < maxNesting && (words == "" || f.Error[0] == '{') {
		e.read(f.Error, depth+1)
		return
	}
	e.Message = cmp.Or(words, text)
	if f.Metadata.Raw != "" {
		// OpenRouter's own message is only "Provider returned error".
		e.Message += ": " + string(f.Metadata.Raw)
	}
	e.text += strings.ToLower(e.Message)
	if f.Window != "" {
		e.text += " n_ctx: " + string(f.Window)
	}
}

// classify decides whether a retry can help, and what the user can do. The provider's code comes before the
// status, since an empty account is a 429 to OpenAI and Zhipu and a 400 to Anthropic.
func (e *Error) classify() {
	switch status := e.meaning; {
	case status == http.StatusPaymentRequired, e.code == zhipuArrears,
		e.Mentions("insufficient_quota", "insufficient balance", "credit balance", "exceeded_current_quota"):
		e.remedy = "Check your account's balance"
	case e.hasCode("1110", "1111", "1112", "1121", "1304", "1308", "1309", "1310", "1311", "1313"):
		// Zhipu's codes for a closed account, and for a plan that has ended or is used up for hours.
		e.remedy = "Check your account and what is left of its plan"
	case status == http.StatusUnauthorized, e.hasCode("1000", "1001", "1002", "1003", "1004"),
		e.Mentions("invalid_api_key", "authentication_error", "api key not valid", "valid api key"):
		e.remedy = "Check that the API key (NESTBOX_API_KEY, or the provider's own variable) is one for this server"
	case status == http.StatusForbidden:
		e.remedy = "Check that the API key may use this model"
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		e.remedy = "Check the model's name (--model) and the base URL (--base-url), which usually ends in /v1"
	case e.aboveRateLimit():
		e.remedy = "One request is above your account's rate limit: raise that limit, or lower the reply limit"
	case e.rateLimited():
		e.remedy = "Wait and try again, run fewer agents at once with -j, or check your account's quota"
		e.retries, e.throttled, e.after = ManyRetries, true, waitIn(e.text)
	case status == http.StatusNotImplemented:
		e.remedy = checkURL
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout,
		status == 0 && e.Mentions("overloaded", "server_error", "api_error", "timeout_error"):
		e.remedy, e.retries = tryAgain, ManyRetries
	case status == 0, e.code == "tool_use_failed":
		e.remedy, e.retries = tryAgain, FewRetries
	}
}

func (e *Error) rateLimited() bool {
	return e.meaning == http.StatusTooManyRequests || e.hasCode("1302", "1303", "1305") ||
		e.Mentions("rate limit", "rate_limit", "rate-limit", "ratelimit", "tokens per min", "throttl")
}

// aboveRateLimit reports whether the request alone, with its reply limit, is more than the account may use at once.
func (e *Error) aboveRateLimit() bool { return e.rateLimited() && e.Mentions("request too large") }

func (e *Error) hasCode(codes ...string) bool { return slices.Contains(codes, e.code) }
