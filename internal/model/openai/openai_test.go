package openai

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

var dial = Constructor(New)

// resumed returns the request that follows reply, after a trip through JSON.
func resumed(t *testing.T, reply agent.Reply) agent.Request {
	t.Helper()
	req := Question()
	req.Messages = append(req.Messages, reply.Message)
	for _, call := range reply.Message.Calls {
		req.Messages = append(req.Messages, agent.Message{Role: agent.RoleTool, CallID: call.ID, Text: "r"})
	}
	var out agent.Request
	data, err := json.MarshalIndent(req, "", " ")
	if err != nil || json.Unmarshal(data, &out) != nil {
		t.Fatalf("the history does not survive JSON: %v", err)
	}
	return out
}

func TestRequest(t *testing.T) {
	req := agent.Request{
		Messages: []agent.Message{
			{Role: agent.RoleAssistant},
			{Role: agent.RoleAssistant, Calls: []agent.Call{{ID: "a", Name: "t", Arguments: `{"x`}, {ID: "b"}}},
			{Role: agent.RoleTool, CallID: "a", Text: "r"},
		},
		Tools: []agent.ToolSpec{{Name: "t"}},
	}
	for key, authorization := range map[string]string{Key: `["Bearer ` + Key + `"]`, "": "[]"} {
		seen := make(chan string, 1)
		url := Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			seen <- fmt.Sprintf("%s %q %s", r.URL.Path, r.Header["Authorization"], body)
			Streaming(SSE(Hello, Done))(w, r)
		}))
		if _, err := dial.Connect(t, url, key).Complete(t.Context(), req); err != nil {
			t.Fatal(err)
		}
		got := <-seen
		for _, want := range []string{
			"/v1/chat/completions " + authorization,
			`"model":"m"`, `"stream":true`, `"include_usage":true`,
			`{"role":"assistant","content":"(empty)"}`,
			`"arguments":"{\"malformed_arguments\":`,
			`{"name":"unnamed","arguments":"{}"}`,
			`{"role":"tool","content":"r","tool_call_id":"a"}`,
			`"parameters":{"type":"object"`,
		} {
			if !strings.Contains(got, want) {
				t.Errorf("the request lacks %s:\n%s", want, got)
			}
		}
	}
}

func TestUnknownAPIIsRefused(t *testing.T) {
	_, err := New(model.Config{BaseURL: "http://localhost", API: "letters"})
	WantError(t, err, `no API named "letters"`)
}
