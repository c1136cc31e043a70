package openai

import (
	"encoding/json"
	"testing"

	"github.com/nestbox/nestbox/agent"
)

func TestPicturesAreEncodedForBothAPIs(t *testing.T) {
	images := []agent.Image{{MediaType: "image/png", Data: []byte("abc")}}
	messages := []agent.Message{
		{Role: agent.RoleUser, Text: "task", Images: images},
		{Role: agent.RoleTool, CallID: "1", Text: "one", Images: images},
		{Role: agent.RoleTool, CallID: "2", Text: "two"},
	}
	const url = `"data:image/png;base64,YWJj"`
	const chat, input = `{"type":"image_url","image_url":{"url":` + url + `}}`,
		`{"type":"input_image","image_url":` + url + `,"detail":"auto"}`

	got, _ := json.Marshal(settings{}.chatMessages(messages))
	want := `[{"role":"user","content":[{"type":"text","text":"task"},` + chat + `]},` +
		`{"role":"tool","content":"one","tool_call_id":"1"},{"role":"tool","content":"two","tool_call_id":"2"},` +
		`{"role":"user","content":[{"type":"text","text":"From the result of call 1:"},` + chat + `]}]`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	got, _ = json.Marshal(settings{}.responsesRequest(agent.Request{Messages: messages}).Input)
	want = `[{"type":"message","role":"user","content":[{"type":"input_text","text":"task"},` + input + `]},` +
		`{"type":"function_call_output","call_id":"1","output":[{"type":"input_text","text":"one"},` + input + `]},` +
		`{"type":"function_call_output","call_id":"2","output":"two"}]`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
