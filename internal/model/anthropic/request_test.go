package anthropic

import (
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/effort"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

var dial = Constructor(New)

func greet() http.HandlerFunc {
	return Respond(http.StatusOK, "application/json",
		`{"type":"message","content":[{"type":"text","text":"hello"}],"stop_reason":"end_turn"}`)
}

// after returns the request that follows a reply, after a trip through JSON as in a journal.
func after(t *testing.T, req agent.Request, reply agent.Reply) agent.Request {
	t.Helper()
	req.Messages = append(slices.Clone(req.Messages), reply.Message)
	for _, call := range reply.Message.Calls {
		req.Messages = append(req.Messages, agent.Message{Role: agent.RoleTool, CallID: call.ID, Text: "r"})
	}
	var out agent.Request
	if data, err := json.Marshal(req); err != nil || json.Unmarshal(data, &out) != nil {
		t.Fatalf("the history does not survive JSON: %v", err)
	}
	return out
}

// decodeWithSDK reads a request with the official SDK's types. They drop what they do not know and add what is
// required, so a request that comes out as it went in has the API's form.
func decodeWithSDK(t *testing.T, body string) sdk.MessageNewParams {
	t.Helper()
	var params sdk.MessageNewParams
	var sent, understood map[string]any
	if err := json.Unmarshal([]byte(body), &params); err != nil {
		t.Fatal(err)
	}
	again, err := json.Marshal(params)
	if err != nil || json.Unmarshal(again, &understood) != nil || json.Unmarshal([]byte(body), &sent) != nil {
		t.Fatal(err)
	}
	understood["stream"] = true // The SDK sets this outside its types.
	delete(sent, "temperature") // Only older models take one, and the SDK no longer has it.
	if !reflect.DeepEqual(sent, understood) {
		t.Errorf("sent\n%s\nwhich the SDK reads as\n%s", body, again)
	}
	return params
}

func send(t *testing.T, config model.Config, req agent.Request) string {
	t.Helper()
	f := dial.Fake(t, config, greet())
	f.MustComplete(req)
	decodeWithSDK(t, f.Bodies[0])
	return f.Bodies[0]
}

func TestRequest(t *testing.T) {
	const mark = `,"cache_control":{"type":"ephemeral"}`
	const picture = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}}`
	images := []agent.Image{{MediaType: "image/png", Data: []byte("png")}}
	req := agent.Request{
		Tools: []agent.ToolSpec{{Name: "t", Description: "d"}},
		Messages: []agent.Message{
			{Role: agent.RoleSystem, Text: "rules"},
			{Role: agent.RoleUser, Text: "task", Images: images},
			{Role: agent.RoleAssistant, Text: " \n"},
			{Role: agent.RoleUser, Text: "again"},
			{Role: agent.RoleAssistant, Calls: []agent.Call{{ID: "t.x:0", Name: "t", Arguments: `{"x`}, {ID: "b"}}},
			{Role: agent.RoleTool, CallID: "t.x:0", Text: "r", Images: images},
			{Role: agent.RoleTool, CallID: "b", Text: "\n"},
			{Role: agent.RoleUser, Text: "next"},
		},
	}
	WantParts(t, send(t, model.Config{}, req),
		`"tools":[{"name":"t","description":"d","input_schema":{"type":"object"`,
		`"system":[{"type":"text","text":"rules"`+mark+`}]`,
		`{"type":"text","text":"task"},`+picture+`]`,
		`{"role":"assistant","content":[{"type":"text","text":"(empty)"}]}`,
		`"text":"again"`+mark,
		`"id":"t-2ex-3a0","name":"t","input":{"malformed_arguments":`, `"name":"unnamed","input":{}`,
		`{"type":"tool_result","tool_use_id":"t-2ex-3a0","content":[{"type":"text","text":"r"},`+picture+`]},`,
		`"text":"(empty)"}]},{"type":"text","text":"next"`+mark+`}]}]}`)

	req.Messages, req.Summary = req.Messages[:3], true
	WantParts(t, send(t, model.Config{}, req), "!cache_control", `"text":"Go on."}]}]}`)
}

func TestThinkingForEachModel(t *testing.T) {
	const thinks = `"thinking":{"type":"adaptive","display":"summarized"},`
	for _, tt := range []struct {
		model  string
		effort effort.Level
		limit  int
		want   string
	}{
		{"claude-opus-4-7", "", 0, `"stream":true,` + thinks + `"messages"`},
		{"claude-opus-5-5", effort.XHigh, 0, thinks + `"output_config":{"effort":"xhigh"}`},
		{"claude-sonnet-4-6", effort.XHigh, 0, `"effort":"high"`},
		{"claude-sonnet-5", effort.Minimal, 0, `"effort":"low"`},
		{"claude-next", "", 0, thinks},
		{"claude-sonnet-5", effort.None, 0, `"stream":true,"thinking":{"type":"disabled"},"messages"`},
		{"claude-sonnet-4-6", effort.None, 0, `"temperature":1,"thinking":{"type":"disabled"}`},
		{"claude-haiku-4-5-20251001", "", 0, `"stream":true,"thinking":{"type":"enabled","budget_tokens":8192},"mes`},
		{"claude-sonnet-4-20250514", effort.Max, 8000, `"budget_tokens":4000`},
		{"claude-haiku-4-5", effort.High, 2000, `"temperature":1,"messages"`},
		{"claude-3-5-haiku-latest", effort.High, 0, `"temperature":1,"messages"`},
		{"glm-5", "", 0, `"temperature":1,"messages"`},
		{"glm-5", effort.Low, 0, `"effort":"low"`},
	} {
		config := model.Config{Model: tt.model, Effort: tt.effort, MaxTokens: tt.limit, Temperature: new(1.5)}
		WantParts(t, send(t, config, Question()), tt.want)
	}
}

func TestRefusedParameterIsRemembered(t *testing.T) {
	for _, tt := range []struct {
		model         string
		effort        effort.Level
		message, want string
	}{
		{"claude-fable-5", effort.None, `"thinking.type.disabled" is not supported for this model. ` +
			`Use "thinking.type.adaptive" and "output_config.effort"`,
			`"summarized"},"output_config":{"effort":"low"}`},
		{"claude-haiku-4-5", "", `"thinking.type.enabled" is not supported for this model`, `"adaptive"`},
		{"claude-next", effort.High, "adaptive thinking is not supported on this model", `"budget_tokens":4000},"m`},
		{"claude-next", effort.Max, "This model does not support effort level 'max'", `"effort":"xhigh"`},
		{"claude-next", "", "thinking.adaptive.display: Extra inputs are not permitted", `{"type":"adaptive"}`},
		{"m", "", "max_tokens: 8000 > 4096, which is the maximum allowed number of output tokens", `:4096,`},
		{"m", "", "`temperature` is deprecated for this model.", "!temperature"},
		{"m", "", "messages.0.content.0.cache_control: Extra inputs are not permitted", "!cache_control"},
	} {
		config := model.Config{Model: tt.model, Effort: tt.effort, Temperature: new(0.0), Retries: -1}
		f := dial.Fake(t, config, Refuse(400, tt.message), greet())
		f.MustComplete(Question())
		f.MustComplete(Question())
		WantParts(t, f.Bodies[2], tt.want)

		stubborn := dial.Fake(t, config, Refuse(400, tt.message))
		if _, err := stubborn.Try(Question()); err == nil || len(stubborn.Bodies) > 5 {
			t.Errorf("%s: got %v after %d requests", tt.message, err, len(stubborn.Bodies))
		}
	}
}

func TestChosen(t *testing.T) {
	const own, proxy = "https://api.anthropic.com/v1", "http://localhost:4000/v1"
	for _, tt := range []struct {
		url, api string
		want     bool
	}{{own, "", true}, {own, "chat", false}, {proxy, "", false}, {proxy, api, true}} {
		if Chosen(model.Config{Provider: model.Anthropic, BaseURL: tt.url, API: tt.api}) != tt.want {
			t.Errorf("%+v: got the opposite", tt)
		}
	}
	_, err := New(model.Config{BaseURL: own + "/messages/"})
	WantError(t, err, "ends in /messages")
}

// A program behind the gateway may speak Chat Completions, which Anthropic serves beside its own API.
func TestPathsAndKeys(t *testing.T) {
	for _, base := range []string{"http://localhost/a/v1/", "http://localhost/a"} {
		var seen []string
		noting := func(next http.HandlerFunc) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				h := r.Header
				seen = append(seen, r.URL.Path, h.Get("Anthropic-Version"), h.Get("X-Api-Key"), h.Get("Authorization"))
				next(w, r)
			}
		}
		config := model.Config{Provider: model.Anthropic, API: api, BaseURL: base, APIKey: Key}
		f := dial.Fake(t, config, noting(greet()), noting(Greet()))
		f.MustComplete(Question())
		reply, err := f.Relay(t.Context(), model.Relayed{
			Fields: map[string]json.RawMessage{"stream": []byte("true")}, Emit: func(model.Event) error { return nil },
		})
		want := []string{"/a/v1/messages", apiVersion, Key, "", "/a/v1/chat/completions", "", "", "Bearer " + Key}
		if err != nil || reply.Message.Text != "hello" || !slices.Equal(seen, want) {
			t.Errorf("got %+v and %v, and sent %q", reply, err, seen)
		}
	}
}
