package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/model"
)

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	data, _ := json.Marshal(body) // The gateway's own types always encode.
	writeBody(w, status, append(data, '\n'))
}

func writeBody(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // A client that has gone needs no answer.
}

// reply writes the answer to one request.
type reply struct {
	w        http.ResponseWriter
	redactor *redact.Redactor
	api      model.API
	// fromCodex is set for the client that ignores X-Should-Retry, and tries again after any status but 400.
	fromCodex, wantsUsage bool
	// whole is held back until the call has been metered, so that the client's next call sees the updated budget.
	whole     json.RawMessage
	streaming bool
}

func (g *Gateway) newReply(w http.ResponseWriter, r *http.Request, api model.API) *reply {
	client := strings.ToLower(cmp.Or(r.Header.Get("Originator"), r.UserAgent()))
	return &reply{w: w, redactor: g.redactor, api: api, fromCodex: strings.HasPrefix(client, "codex")}
}

func (r *reply) emit(event model.Event) error {
	if event.Whole {
		r.whole = r.redactor.JSON(event.Data)
		return nil
	}
	data := event.Data
	if r.api == model.MessagesAPI {
		data = event.Sent()
	}
	data = r.redactor.JSON(data)
	var head struct {
		Type         string
		Choices      []struct{}
		Usage, Error json.RawMessage
	}
	// An event of another shape is passed on as it is.
	_ = json.Unmarshal(data, &head)
	switch {
	case r.api == model.MessagesAPI:
		return r.send(cmp.Or(r.redactor.String(event.Name), head.Type), data)
	case event.IsPing():
		// OpenAI's APIs have no such event.
		return nil
	case r.api == model.ResponsesAPI:
		return r.send(head.Type, data)
	case !r.wantsUsage && len(head.Choices) == 0 && head.Usage != nil && head.Error == nil:
		// Only nestbox asked for this usage event. A program that does not expect it fails on choices[0].
		return nil
	}
	return r.send("", data)
}

// send writes one event of a stream. Its name may be empty.
func (r *reply) send(name string, data []byte) error {
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
	}
	var heading string
	if isName(name) {
		heading = "event: " + name + "\n"
	}
	if _, err := fmt.Fprintf(r.w, "%sdata: %s\n\n", heading, data); err != nil {
		return err
	}
	return http.NewResponseController(r.w).Flush()
}

func (r *reply) end() {
	if r.whole != nil {
		writeBody(r.w, http.StatusOK, append(r.whole, '\n'))
	} else if r.api == model.ChatAPI {
		_ = r.send("", []byte("[DONE]"))
	}
}

func (r *reply) fail(f failure) {
	if r.streaming {
		var name string
		if r.api == model.MessagesAPI {
			name = "error"
		}
		_ = r.send(name, f.body(r.api))
		// A client that skips the event must not take the stream for a complete one.
		panic(http.ErrAbortHandler)
	}
	if f.final {
		r.w.Header().Set("X-Should-Retry", "false")
	}
	if f.final && r.fromCodex {
		f.status = http.StatusBadRequest
	}
	if f.after > 0 {
		r.w.Header().Set("Retry-After", strconv.Itoa(int(f.after.Seconds())))
	}
	writeBody(r.w, f.status, f.body(r.api))
}
