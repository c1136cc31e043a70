package model

import (
	"strings"
	"testing"
)

func TestWhatEachProviderIsSent(t *testing.T) {
	const plain, modern = `"max_tokens":8000,"temperature":0,`, `"max_completion_tokens":8000,"stream"`
	for _, tt := range []struct{ provider, model, api, want string }{
		{"openai", "gpt-4.1", "", `"max_completion_tokens":8000,"temperature":0,`},
		{"openai", "o3", "", modern},
		{"openai", "gpt-5-2025-08-07", "", modern},
		{"openai", "gpt-5.6", "", `"max_output_tokens":8000,"model":"gpt-5.6","store":false,"stream":true}`},
		{"openai", "gpt-6-sol", "", `"max_output_tokens"`},
		{"openai", "gpt-6-sol", "chat", modern},
		{"", "gpt-6-sol", "", modern},
		{"", "gpt-oss-20b", "", plain},
		{"", "m", "responses", `"stream":true,"temperature":0}`},
		{"ollama", "o3", "", plain},
		{"deepseek", "deepseek-chat", "", plain},
		{"openrouter", "openai/gpt-6-sol", "", plain},
	} {
		f := newFake(t, Config{Provider: tt.provider, Model: tt.model, API: tt.api, Temperature: new(0.0)}, refuse(400, "no"))
		var sent string
		_, err := f.Complete(Observe(t.Context(), Observer{Sent: func(body []byte) { sent = string(body) }}), question())
		wantError(t, err, "400")
		wantParts(t, sent, tt.want)
		if sent != f.bodies[0] || (f.paths[0] == "/v1/responses") != strings.Contains(sent, `"input"`) {
			t.Errorf("observed %s; sent %s to %s", sent, f.bodies[0], f.paths[0])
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
		config := Config{Temperature: new(0.0), Retries: -1}
		f := newFake(t, config, refuse(400, message), greet())
		f.complete(question())
		f.complete(question())
		wantParts(t, f.bodies[2], want)
		f.Client = f.WithModel("other")
		f.complete(question())
		wantParts(t, f.bodies[3], `"max_tokens":8000,"temperature":0,`, "stream_options")

		stubborn := newFake(t, config, refuse(400, message))
		if _, err := stubborn.try(question()); err == nil || len(stubborn.bodies) > 3 {
			t.Errorf("got %v after %d requests", err, len(stubborn.bodies))
		}
	}
}

func TestOpaqueFieldsGoBackToTheirOriginAlone(t *testing.T) {
	const extra, details = `"extra_content":{"google":{"thought_signature":"sig"}}`, `"reasoning_details":[{"data":"d","type":"reasoning.encrypted"}]`
	config := Config{Provider: "openrouter", Model: "a/m"}
	reply := newFake(t, config, streaming(sse(`{"choices":[{"delta":{"reasoning_content":"",`+details+
		`,"tool_calls":[{"id":"a","function":{"name":"t","arguments":{"x":"<"}},`+extra+`}]}}]}`, done))).complete(question())
	req := resumed(t, reply)
	for _, tt := range []struct {
		config Config
		want   []string
	}{
		{config, []string{extra, details, `"reasoning_content":""`, `"arguments":"{\"x\":`}},
		{Config{Provider: "openrouter", Model: "b/m"}, []string{"!extra_content", "!reasoning_"}},
		{Config{}, []string{"!extra_content", "!reasoning_"}},
		{Config{Provider: "deepseek"}, []string{"!extra_content", "!reasoning_details", `"reasoning_content":""`}},
		{Config{Provider: "gemini"}, []string{foreignSignature, `!"sig"`, "!reasoning_"}},
	} {
		f := newFake(t, tt.config, greet())
		f.complete(req)
		wantParts(t, f.bodies[0], tt.want...)

		longer := req
		longer.Messages = append(longer.Messages, question().Messages...)
		f.complete(longer)
		if prefix, _, _ := strings.Cut(f.bodies[0], `],"max_tokens"`); !strings.HasPrefix(f.bodies[1], prefix) {
			t.Errorf("the prefix changed:\n%s\n%s", f.bodies[0], f.bodies[1])
		}
	}
}
