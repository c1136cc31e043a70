package openai

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func TestWhatEachProviderIsSent(t *testing.T) {
	const plain, modern = `"max_tokens":8000,"temperature":0,`, `"max_completion_tokens":8000,"stream"`
	for _, tt := range []struct{ provider, model, api, want string }{
		{"openai", "gpt-4.1", "", `"max_completion_tokens":8000,"temperature":0,`},
		{"openai", "o3", "", modern},
		{"openai", "gpt-5-2025-08-07", "", modern},
		{"openai", "gpt-5.6", "", `8000,"model":"gpt-5.6","reasoning":{"effort":"medium"},"store":false,`},
		{"openai", "gpt-6-sol", "", `"max_output_tokens"`},
		{"openai", "gpt-6-sol", "chat", modern},
		{"", "gpt-6-sol", "", modern},
		{"", "gpt-oss-20b", "", plain},
		{"", "m", "responses", `"stream":true,"temperature":0}`},
		{"ollama", "o3", "", plain},
		{"deepseek", "deepseek-chat", "", plain},
		{"openrouter", "openai/gpt-6-sol", "", plain},
	} {
		config := model.Config{Provider: tt.provider, Model: tt.model, API: tt.api, Temperature: new(0.0)}
		config.MaxTokens = 8000
		f := dial.Fake(t, config, Refuse(400, "no"))
		var sent string
		ctx := model.Observe(t.Context(), model.Observer{Sent: func(body []byte) { sent = string(body) }})
		_, err := f.Complete(ctx, Question())
		WantError(t, err, "400")
		WantParts(t, sent, tt.want)
		last := len(f.Paths) - 1
		if sent != f.Bodies[last] || (f.Paths[last] == "/v1/responses") != strings.Contains(sent, `"input"`) {
			t.Errorf("observed %s; sent %s to %s", sent, f.Bodies[last], f.Paths[last])
		}
	}
}

func TestRefusedParameterIsRemembered(t *testing.T) {
	for message, want := range map[string]string{
		"Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.": `"max_completion_tokens":8000`,
		"max_tokens is too large: 8000. This model supports at most 4096 tokens":    `"max_tokens":4096`,
		"Unsupported value: 'temperature' does not support 0":                       "!temperature",
		"stream_options: Extra inputs are not permitted":                            "!stream_options",
	} {
		config := model.Config{Temperature: new(0.0), Retries: -1}
		f := dial.Fake(t, config, Refuse(400, message), Greet())
		f.MustComplete(Question())
		f.MustComplete(Question())
		WantParts(t, f.Bodies[2], want)
		f.Client = f.WithModel("other")
		f.MustComplete(Question())
		WantParts(t, f.Bodies[3], `"max_tokens":8000,"temperature":0,`, "stream_options")

		stubborn := dial.Fake(t, config, Refuse(400, message))
		if _, err := stubborn.Try(Question()); err == nil || len(stubborn.Bodies) > 3 {
			t.Errorf("got %v after %d requests", err, len(stubborn.Bodies))
		}
	}
}

func TestOpaqueFieldsGoBackToTheirOriginAlone(t *testing.T) {
	const extra = `"extra_content":{"google":{"thought_signature":"sig"}}`
	const details = `"reasoning_details":[{"data":"d","type":"reasoning.encrypted"}]`
	config := model.Config{Provider: "openrouter", Model: "a/m"}
	event := `{"choices":[{"delta":{"reasoning_content":"",` + details +
		`,"tool_calls":[{"id":"a","function":{"name":"t","arguments":{"x":"<"}},` + extra + `}]}}]}`
	reply := dial.Fake(t, config, Streaming(SSE(event, Done))).MustComplete(Question())
	req := resumed(t, reply)
	for _, tt := range []struct {
		config model.Config
		want   []string
	}{
		{config, []string{extra, details, `"reasoning_content":""`, `"arguments":"{\"x\":`}},
		{model.Config{Provider: "openrouter", Model: "b/m"}, []string{"!extra_content", "!reasoning_"}},
		{model.Config{}, []string{"!extra_content", "!reasoning_"}},
		{model.Config{Provider: "deepseek"},
			[]string{"!extra_content", "!reasoning_details", `"reasoning_content":""`}},
		{model.Config{Provider: "gemini"}, []string{foreignSignature, `!"sig"`, "!reasoning_"}},
	} {
		f := dial.Fake(t, tt.config, Greet())
		f.MustComplete(req)
		WantParts(t, f.Bodies[0], tt.want...)

		longer := req
		longer.Messages = append(longer.Messages, Question().Messages...)
		f.MustComplete(longer)
		if prefix, _, _ := strings.Cut(f.Bodies[0], `],"max_tokens"`); !strings.HasPrefix(f.Bodies[1], prefix) {
			t.Errorf("the prefix changed:\n%s\n%s", f.Bodies[0], f.Bodies[1])
		}
	}
}
