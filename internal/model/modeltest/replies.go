package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/nestbox/nestbox/agent"
)

// Events of a Chat Completions stream.
const (
	Hello = `{"choices":[{"delta":{"content":"hello"}}]}`
	Done  = "[DONE]"
)

// CallPiece is the event that adds to a tool call.
func CallPiece(index int, id, name, arguments string) string {
	return fmt.Sprintf(
		`{"choices":[{"delta":{"tool_calls":[{"index":%d,"id":%q,"function":{"name":%q,"arguments":%q}}]}}]}`,
		index, id, name, arguments)
}

// Finish is the event that gives the finish reason.
func Finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

// Question is a request of one short message.
func Question() agent.Request {
	return agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: "hi"}}}
}

// SSE frames each event as a data line.
func SSE(events ...string) string {
	return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"
}

// Respond answers every request alike.
func Respond(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// Streaming answers with an event stream.
func Streaming(body string) http.HandlerFunc {
	return Respond(http.StatusOK, "text/event-stream", body)
}

// Greet answers with a whole reply of "hello".
func Greet() http.HandlerFunc { return Streaming(SSE(Hello, Done)) }

// Refuse answers with an error in OpenAI's shape.
func Refuse(status int, message string) http.HandlerFunc {
	quoted, _ := json.Marshal(message) // A string always encodes.
	return Respond(status, "application/json", `{"error":{"message":`+string(quoted)+`}}`)
}
