package anthropic

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

const (
	started   = `{"type":"message_start","message":{"usage":{"input_tokens":9,"output_tokens":1}}}`
	textStart = `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"hello there"}}`
	callStart = `{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"t"}}`
	stopped   = `{"type":"message_stop"}`
)

func stopping(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":7}}`
}

func TestStopReasons(t *testing.T) {
	for reason, cut := range map[string]bool{
		"end_turn": false, "tool_use": false, "stop_sequence": false,
		"max_tokens": true, "model_context_window_exceeded": true, "pause_turn": true, "invented_later": true,
	} {
		stream := SSE(started, `{"type":"invented_later"}`, textStart, stopping(reason), stopped)
		reply := dial.Fake(t, model.Config{}, Streaming(stream)).MustComplete(Question())
		if reply.Cut != cut || reply.Message.Text != "hello there" || reply.Usage.TotalTokens != 16 {
			t.Errorf("%s: got %+v", reason, reply)
		}
	}
	_, err := dial.Ask(t, Streaming(SSE(started, stopping("model_context_window_exceeded"), stopped)))
	if _, full := errors.AsType[*agent.OverflowError](err); !full {
		t.Errorf("got %v", err)
	}
}

func TestHalfAReplyIsNotActedOn(t *testing.T) {
	for stream, want := range map[string]string{
		SSE(started, callStart):                                "broke off",
		SSE(started, callStart, stopped):                       "broke off",
		SSE(started, callStart, stopping("refusal"), stopped):  "refused the request",
		SSE(started, `{"type":"content_block_delta"}`):         "its block has not started",
		SSE(Hello, Done):                                       "not of the Messages API",
		SSE(started) + strings.Repeat(SSE(callStart), 2000):    "too many calls",
		SSE(started) + strings.Repeat(SSE(textStart), 100_000): "too large",
	} {
		reply, err := dial.Ask(t, Streaming(stream))
		WantError(t, err, want)
		if len(reply.Message.Calls) > 0 {
			t.Errorf("got %+v", reply)
		}
	}
	reply, _ := dial.Ask(t, Streaming(SSE(started, textStart)))
	if u := reply.Usage; u.PromptTokens != 9 || u.CompletionTokens != 3 || !u.Estimated {
		t.Errorf("a broken stream is charged as %+v", u)
	}
}

func TestErrors(t *testing.T) {
	for _, tt := range []struct {
		status  int
		kind    string
		retried bool
	}{
		{400, "invalid_request_error", false}, {401, "authentication_error", false}, {402, "billing_error", false},
		{403, "permission_error", false}, {404, "not_found_error", false}, {413, "request_too_large", false},
		{429, "rate_limit_error", true}, {500, "api_error", true}, {504, "timeout_error", true},
		{529, "overloaded_error", true},
	} {
		body := fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":"Sorry"}}`, tt.kind)
		failures := []http.HandlerFunc{Respond(tt.status, "application/json", body)}
		if tt.retried {
			failures = append(failures, Streaming(SSE(started, textStart)+"event: error\n"+SSE(body)))
		}
		for _, fail := range failures {
			synctest.Test(t, func(t *testing.T) {
				_, err := dial.Fake(t, model.Config{}, fail, fail, fail, greet()).Try(Question())
				if !tt.retried {
					WantError(t, err, ": Sorry")
				} else if err != nil {
					t.Errorf("%s: %v", tt.kind, err)
				}
			})
		}
	}
}

func TestServerSaysWhetherToRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for status, retry := range map[int]bool{409: true, 500: false} {
			f := dial.Fake(t, model.Config{}, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("X-Should-Retry", fmt.Sprint(retry))
				Refuse(status, "no")(w, r)
			}, greet())
			if _, err := f.Try(Question()); (err == nil) != retry {
				t.Errorf("%d: got %v", status, err)
			}
		}
	})
}
