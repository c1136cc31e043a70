package openai

import (
	"encoding/json"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func prompted(system, task string) agent.Request {
	return agent.Request{Messages: []agent.Message{
		{Role: agent.RoleSystem, Text: system}, {Role: agent.RoleUser, Text: task},
	}}
}

func TestCachingIsAskedForWhereItMustBe(t *testing.T) {
	const marked = `"content":[{"type":"text","text":"rules","cache_control":{"type":"ephemeral"}}]`
	for _, tt := range []struct{ provider, model, want string }{
		{"openai", "gpt-4.1", "prompt_cache_key"},
		{"openai", "gpt-5.6", "prompt_cache_key"},
		{"", "gpt-5.2", "prompt_cache_key"},
		{"openrouter", "anthropic/claude-sonnet-5", marked},
		{"", "claude-sonnet-5", marked},
		{"anthropic", "claude-sonnet-5", "!cache"},
		{"deepseek", "deepseek-v4-pro", "!cache"},
		{"", "gpt-oss-20b", "!cache"},
	} {
		refusal := Refuse(400, "unknown field: cache_control or prompt_cache_key")
		f := dial.Fake(t, model.Config{Provider: tt.provider, Model: tt.model}, refusal)
		_, err := f.Try(prompted("rules", "task"))
		WantError(t, err, "unknown field")
		WantParts(t, f.Bodies[0], tt.want)
		WantParts(t, f.Bodies[len(f.Bodies)-1], "!cache")
	}
}

func TestGatewayThatTakesOnlyPlainContentStillWorks(t *testing.T) {
	refusal := Refuse(422, "messages.0.content: Input should be a valid string")
	f := dial.Fake(t, model.Config{Model: "claude-sonnet-5"}, refusal, Greet())
	f.MustComplete(prompted("rules", "task"))
	WantParts(t, f.Bodies[1], `"content":"rules"`)
}

func TestSiblingsShareACacheKey(t *testing.T) {
	f := dial.Fake(t, model.Config{Provider: "openai", Model: "gpt-4.1"}, Greet())
	key := func(req agent.Request) string {
		f.MustComplete(req)
		var sent chatRequest
		if err := json.Unmarshal([]byte(f.Bodies[len(f.Bodies)-1]), &sent); err != nil {
			t.Fatal(err)
		}
		return sent.CacheKey
	}
	if a, b, c := key(prompted("r", "a")), key(prompted("r", "b")), key(prompted("s", "a")); a != b || a == c {
		t.Errorf("got %q, %q and %q", a, b, c)
	}
}
