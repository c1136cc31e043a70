package model

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
)

const (
	reasoningItem = `{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"enc"}`
	wholeResponse = `{"status":"completed","error":null,"output":[` + reasoningItem +
		`,{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"hello"}]}` +
		`,{"type":"function_call","id":"fc_1","call_id":"a","name":"t","arguments":"{}","status":"completed"}]` +
		`,"usage":{"input_tokens":10,"output_tokens":5,"input_tokens_details":{"cached_tokens":4}}}`
	textEvent = `{"type":"response.output_text.delta","delta":"hello"}`
	lastEvent = `{"type":"response.completed","response":` + wholeResponse + `}`
)

func TestResponses(t *testing.T) {
	for _, handler := range []http.HandlerFunc{streaming(sse(textEvent, lastEvent)), respond(200, "application/json", wholeResponse)} {
		f := newFake(t, Config{}, refuse(400, "To use function tools, use /v1/responses"), handler)
		reply := f.complete(question())
		want := agent.Usage{PromptTokens: 10, CachedTokens: 4, CompletionTokens: 5, TotalTokens: 15}
		if m := reply.Message; m.Text != "hello" || m.Reasoning != "hm" || len(m.Calls) != 1 || reply.Usage != want || reply.Cut {
			t.Fatalf("got %+v", reply)
		}
		req := resumed(t, reply)
		req.Tools = []agent.ToolSpec{{Name: "t"}}
		f.complete(req)
		wantParts(t, f.bodies[2], reasoningItem+`,{"type":"message","id":"msg_1","role":"assistant","phase":"commentary"`,
			`"id":"fc_1","call_id":"a"`, `{"type":"function_call_output","call_id":"a","output":"r"}`, `"strict":false`)

		req.Messages[1].Text = "shortened"
		f.complete(req)
		wantParts(t, f.bodies[3], "shortened", "!rs_1", "!fc_1")

		chat := newFake(t, Config{}, greet())
		chat.complete(resumed(t, reply))
		wantParts(t, chat.bodies[0], "!rs_1")
	}
}

func TestUnfinishedResponses(t *testing.T) {
	config := Config{API: apiResponses, Retries: -1}
	const call = `{"type":"response.output_item.done","item":{"type":"function_call","name":"t","arguments":"{}"}}`
	for stream, want := range map[string]string{
		sse(call):       "broke off",
		sse(call, done): "broke off",
		sse(call, `{"type":"error","code":"x","message":"sorry"}`):                       ": sorry",
		sse(call, `{"type":"response.failed","response":{"error":{"message":"sorry"}}}`): ": sorry",
	} {
		_, err := newFake(t, config, streaming(stream)).try(question())
		wantError(t, err, want)
	}
	reply := newFake(t, config, streaming(sse(strings.ReplaceAll(lastEvent, "completed", "incomplete")))).complete(question())
	if !reply.Cut {
		t.Errorf("got %+v", reply)
	}
}
