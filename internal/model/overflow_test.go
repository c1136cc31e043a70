package model_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func TestOverflow(t *testing.T) {
	const none = -1
	for i, tt := range []struct {
		handler http.HandlerFunc
		window  int
	}{
		{Refuse(400, "This model's maximum context length is 16,000 tokens. "+
			"However, your messages resulted in 17000 tokens."), 16000},
		{Refuse(400, "maximum context length is 8192 tokens. "+
			"However, you requested 15500 tokens (7500 in the messages, 8000 in the completion)"), 8192},
		{Refuse(400, "prompt is too long: 210000 tokens > 200000 maximum"), 200000},
		{Refuse(400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"), 32768},
		{Refuse(400, "prompt too long; exceeded max context length by 99 tokens"), 0},
		{Respond(400, "application/json", `[{"error":{"message":`+
			`"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]`), 8},
		{Respond(500, "application/json",
			`{"error":{"message":"the request exceeds the available context size","n_ctx":4096}}`), 4096},
		{Respond(400, "application/json", `{"error":{"code":"1261","message":"no"}}`), 0},
		{Respond(413, "text/html", "<html>"), 0},
		{Streaming("event: error\n" +
			"data: request (9000 tokens) exceeds the available context size (8192 tokens)\n\n"), 8192},
		{Streaming(SSE(`{"error":{"code":"context_length_exceeded","message":"no"}}`)), 0},
		{Streaming(SSE(Finish("model_context_window_exceeded"), Done)), 0},
		{Refuse(429, "Too many tokens: reduce the context length"), none},
		{Refuse(413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000"), none},
	} {
		f := dial.Fake(t, model.Config{Retries: -1}, tt.handler)
		_, err := f.Try(Question())
		window := none
		if full, ok := errors.AsType[*agent.OverflowError](err); ok {
			window = full.Window
		}
		if err == nil || window != tt.window || len(f.Bodies) != 1 {
			t.Errorf("case %d: window %d after %d requests (%v); want %d", i, window, len(f.Bodies), err, tt.window)
		}
	}
}

func TestReplyLimitIsLoweredToFit(t *testing.T) {
	const window = "This model's maximum context length is 16000 tokens. However, you requested "
	for _, tt := range []struct {
		message string
		limit   int
	}{
		{window + "18000 tokens (9000 in the messages, 1000 in the functions, and 8000 in the completion)", 5984},
		{window + "about 18000 tokens (9000 of text input, 1000 of tool input, 8000 in the output)", 5984},
		{window + "8000 output tokens and your prompt contains at least 8001 input tokens", 4000},
		{"'max_tokens' is too large: 8000. " +
			"The maximum context length is 16000 tokens and your request has 10000 input tokens", 5984},
		{"input length and `max_tokens` exceed context limit: 10000 + 8000 > 16000", 5984},
	} {
		f := dial.Fake(t, model.Config{Retries: -1}, Refuse(400, tt.message), Greet())
		f.MustComplete(Question())
		f.MustComplete(Question())
		WantParts(t, f.Bodies[1], fmt.Sprintf(`"max_tokens":%d,`, tt.limit))
		WantParts(t, f.Bodies[2], `"max_tokens":8000,`)

		_, err := dial.Fake(t, model.Config{Retries: -1}, Refuse(400, tt.message)).Try(Question())
		if _, ok := errors.AsType[*agent.OverflowError](err); !ok {
			t.Errorf("when no limit helps: %v", err)
		}
	}
}
