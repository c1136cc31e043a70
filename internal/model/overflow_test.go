package model

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/nestbox/nestbox/agent"
)

func TestOverflow(t *testing.T) {
	const none = -1
	for i, tt := range []struct {
		handler http.HandlerFunc
		window  int
	}{
		{refuse(400, "This model's maximum context length is 16,000 tokens. However, your messages resulted in 17000 tokens."), 16000},
		{refuse(400, "maximum context length is 8192 tokens. However, you requested 15500 tokens (7500 in the messages, 8000 in the completion)"), 8192},
		{refuse(400, "prompt is too long: 210000 tokens > 200000 maximum"), 200000},
		{refuse(400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"), 32768},
		{refuse(400, "prompt too long; exceeded max context length by 99 tokens"), 0},
		{respond(400, "application/json", `[{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]`), 8},
		{respond(500, "application/json", `{"error":{"message":"the request exceeds the available context size","n_ctx":4096}}`), 4096},
		{respond(400, "application/json", `{"error":{"code":"1261","message":"no"}}`), 0},
		{respond(413, "text/html", "<html>"), 0},
		{streaming("event: error\ndata: request (9000 tokens) exceeds the available context size (8192 tokens)\n\n"), 8192},
		{streaming(sse(`{"error":{"code":"context_length_exceeded","message":"no"}}`)), 0},
		{streaming(sse(finish("model_context_window_exceeded"), done)), 0},
		{refuse(429, "Too many tokens: reduce the context length"), none},
		{refuse(413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000"), none},
	} {
		f := newFake(t, Config{Retries: -1}, tt.handler)
		_, err := f.try(question())
		window := none
		if full, ok := errors.AsType[*agent.OverflowError](err); ok {
			window = full.Window
		}
		if err == nil || window != tt.window || len(f.bodies) != 1 {
			t.Errorf("case %d: window %d after %d requests (%v); want %d", i, window, len(f.bodies), err, tt.window)
		}
	}
}

func TestReplyLimitIsLoweredToFit(t *testing.T) {
	const window = "This model's maximum context length is 16000 tokens. However, you requested "
	for message, limit := range map[string]int{
		window + "18000 tokens (9000 in the messages, 1000 in the functions, and 8000 in the completion)":                     5984,
		window + "about 18000 tokens (9000 of text input, 1000 of tool input, 8000 in the output)":                            5984,
		window + "8000 output tokens and your prompt contains at least 8001 input tokens":                                     4000,
		"'max_tokens' is too large: 8000. The maximum context length is 16000 tokens and your request has 10000 input tokens": 5984,
		"input length and `max_tokens` exceed context limit: 10000 + 8000 > 16000":                                            5984,
	} {
		f := newFake(t, Config{Retries: -1}, refuse(400, message), greet())
		f.complete(question())
		f.complete(question())
		wantParts(t, f.bodies[1], fmt.Sprintf(`"max_tokens":%d,`, limit))
		wantParts(t, f.bodies[2], `"max_tokens":8000,`)

		_, err := newFake(t, Config{Retries: -1}, refuse(400, message)).try(question())
		if _, ok := errors.AsType[*agent.OverflowError](err); !ok {
			t.Errorf("when no limit helps: %v", err)
		}
	}
}
