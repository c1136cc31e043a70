package openai

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

const (
	reasoningItem = `{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"hm"}],` +
		`"encrypted_content":"enc"}`
	wholeResponse = `{"status":"completed","error":null,"output":[` + reasoningItem +
		`,{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"hello"}]}` +
		`,{"type":"function_call","id":"fc_1","call_id":"a","name":"t","arguments":"{}","status":"completed"}]` +
		`,"usage":{"input_tokens":10,"output_tokens":5,"input_tokens_details":{"cached_tokens":4}}}`
	textEvent = `{"type":"response.output_text.delta","delta":"hello"}`
	lastEvent = `{"type":"response.completed","response":` + wholeResponse + `}`
)

func TestResponses(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		Streaming(SSE(textEvent, lastEvent)), Respond(200, "application/json", wholeResponse),
	} {
		f := dial.Fake(t, model.Config{}, Refuse(400, "To use function tools, use /v1/responses"), handler)
		reply := f.MustComplete(Question())
		want := agent.Usage{PromptTokens: 10, CachedTokens: 4, CompletionTokens: 5, TotalTokens: 15}
		m := reply.Message
		if m.Text != "hello" || m.Reasoning != "hm" || len(m.Calls) != 1 || reply.Usage != want || reply.Cut {
			t.Fatalf("got %+v", reply)
		}
		req := resumed(t, reply)
		req.Tools = []agent.ToolSpec{{Name: "t"}}
		f.MustComplete(req)
		WantParts(t, f.Bodies[2], reasoningItem+
			`,{"type":"message","id":"msg_1","role":"assistant","phase":"commentary"`,
			`"id":"fc_1","call_id":"a"`, `{"type":"function_call_output","call_id":"a","output":"r"}`, `"strict":false`)

		req.Messages[1].Text = "shortened"
		f.MustComplete(req)
		WantParts(t, f.Bodies[3], "shortened", "!rs_1", "!fc_1")

		chat := dial.Fake(t, model.Config{}, Greet())
		chat.MustComplete(resumed(t, reply))
		WantParts(t, chat.Bodies[0], "!rs_1")
	}
}

func TestUnfinishedResponses(t *testing.T) {
	config := model.Config{API: apiResponses, Retries: -1}
	const call = `{"type":"response.output_item.done","item":{"type":"function_call","name":"t","arguments":"{}"}}`
	for stream, want := range map[string]string{
		SSE(call):       "broke off",
		SSE(call, Done): "broke off",
		SSE(call, `{"type":"error","code":"x","message":"sorry"}`):                       ": sorry",
		SSE(call, `{"type":"response.failed","response":{"error":{"message":"sorry"}}}`): ": sorry",
	} {
		_, err := dial.Fake(t, config, Streaming(stream)).Try(Question())
		WantError(t, err, want)
	}
	incomplete := strings.ReplaceAll(lastEvent, "completed", "incomplete")
	reply := dial.Fake(t, config, Streaming(SSE(incomplete))).MustComplete(Question())
	if !reply.Cut {
		t.Errorf("got %+v", reply)
	}
}
