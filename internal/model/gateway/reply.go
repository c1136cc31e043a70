package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
)

// failure is an error in OpenAI's shape.
type failure struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    string `json:"code"`

	status int
	// final tells the client not to try again, and after how long to wait if it does.
	final bool
	after time.Duration
}

type errorBody struct {
	Error failure `json:"error"`
}

func (f failure) write(w http.ResponseWriter) {
	if f.final {
		w.Header().Set("X-Should-Retry", "false")
	}
	if f.after > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(f.after.Seconds())))
	}
	writeJSON(w, f.status, errorBody{f})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A client that has gone needs no answer.
}

// reply writes the provider's answer to one request.
type reply struct {
	w                     http.ResponseWriter
	redactor              *redact.Redactor
	responses, wantsUsage bool
	// whole is held back until the call has been metered, so that the client's next call sees the updated budget.
	whole     json.RawMessage
	streaming bool
}

func (r *reply) emit(data []byte, whole bool) error {
	data = r.redactor.JSON(data)
	if whole {
		r.whole = data
		return nil
	}
	var event struct {
		Type         string
		Choices      []struct{}
		Usage, Error json.RawMessage
	}
	// An event of another shape is passed on as it is.
	_ = json.Unmarshal(data, &event)
	switch {
	case r.responses && event.Type != "" && !strings.ContainsAny(event.Type, "\r\n"):
		return r.send("event: %s\ndata: %s\n\n", event.Type, data)
	case !r.responses && !r.wantsUsage && len(event.Choices) == 0 && event.Usage != nil && event.Error == nil:
		// Only nestbox asked for this usage event. A program that does not expect it fails on choices[0].
		return nil
	}
	return r.send("data: %s\n\n", data)
}

func (r *reply) send(format string, args ...any) error {
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
	}
	if _, err := fmt.Fprintf(r.w, format, args...); err != nil {
		return err
	}
	return http.NewResponseController(r.w).Flush()
}

func (r *reply) end() {
	if r.whole != nil {
		writeJSON(r.w, http.StatusOK, r.whole)
	} else if !r.responses {
		_ = r.send("data: [DONE]\n\n")
	}
}

func (r *reply) fail(f failure) {
	if !r.streaming {
		f.write(r.w)
		return
	}
	data, _ := json.Marshal(errorBody{f}) // Strings always encode.
	_ = r.send("data: %s\n\n", data)
	// A client that skips the event must not take the stream for a complete one.
	panic(http.ErrAbortHandler)
}
