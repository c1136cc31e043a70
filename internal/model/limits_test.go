package model_test

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func TestRepliesAtTheLimits(t *testing.T) {
	longest := strings.Replace(Hello, "hello", strings.Repeat("x", model.MaxReplyBytes), 1)
	reply, err := dial.Ask(t, Streaming(SSE(longest, Done)))
	if err != nil || len(reply.Message.Text) != model.MaxReplyBytes {
		t.Errorf("got %d bytes and %v", len(reply.Message.Text), err)
	}
	calls := slices.Repeat([]string{CallPiece(0, "", "bash", `{"command":"ls"}`)}, model.MaxCalls)
	reply, err = dial.Ask(t, Streaming(SSE(append(calls, Done)...)))
	if err != nil || len(reply.Message.Calls) != model.MaxCalls {
		t.Errorf("got %d calls and %v", len(reply.Message.Calls), err)
	}
}

func TestBadReplies(t *testing.T) {
	megabyte := strings.Replace(Hello, "hello", strings.Repeat("x", 1<<20), 1)
	var manyCalls []string
	for i := range model.MaxCalls + 1 {
		manyCalls = append(manyCalls, CallPiece(i, "", "", ""))
	}
	tests := []struct {
		name    string
		handler http.HandlerFunc
		want    string
	}{
		{"error event", Streaming(SSE(Hello, `{"error":{"message":"overloaded `+Key+`"}}`, Done)),
			": overloaded [key]"},
		{"error as a string", Streaming(SSE(`{"error":"overloaded"}`)), ": overloaded"},
		{"error with status 200", Respond(200, "application/json", `{"error":{"message":"overloaded"}}`),
			": overloaded"},
		{"filtered", Streaming(SSE(CallPiece(0, "a", "t", "{}"), Finish("content_filter"), Done)), "content filter"},
		{"empty", Streaming(SSE(Done)), "no reply"},
		{"not JSON", Streaming(SSE("oops")), "cannot be read"},
		{"web page", Respond(200, "text/html", "<html>"), "--base-url"},
		{"long text", Streaming(SSE(slices.Repeat([]string{megabyte}, 5)...)), "too large: the limit is 4 MiB"},
		{"long line", Streaming(strings.Repeat("x", model.MaxEventBytes+1)), "too large"},
		{"many calls", Streaming(SSE(manyCalls...)), "too many calls: the limit is 1024"},
		{"dropped connection", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "1000")
			Streaming(SSE(Hello))(w, r)
		}, "broke off"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			reply, err := dial.Ask(t, tt.handler)
			WantError(t, err, tt.want)
			if !reflect.DeepEqual(reply.Message, agent.Message{}) {
				t.Error("a message came with the error")
			}
		})
	}
}
