package model_test

import (
	"fmt"
	"testing"

	"github.com/nestbox/nestbox/agent"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func TestUsage(t *testing.T) {
	usage := func(prompt, completion, total int) string {
		return fmt.Sprintf(`{"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
			prompt, completion, total)
	}
	estimate := agent.Usage{PromptTokens: 9, CompletionTokens: 2, TotalTokens: 11, Estimated: true}
	tests := []struct {
		name   string
		events []string
		want   agent.Usage
	}{
		{"repeated", []string{usage(10, 1, 11), Hello, usage(10, 5, 15), Done},
			agent.Usage{PromptTokens: 10, CompletionTokens: 5, TotalTokens: 15}},
		{"no total", []string{Hello, usage(10, 5, 0), Done},
			agent.Usage{PromptTokens: 10, CompletionTokens: 5, TotalTokens: 15}},
		{"reasoning in the total", []string{Hello, usage(10, 5, 40), Done},
			agent.Usage{PromptTokens: 10, CompletionTokens: 30, TotalTokens: 40}},
		{
			"cached",
			[]string{Hello, `{"usage":{"prompt_tokens":10,"completion_tokens":1,` +
				`"prompt_tokens_details":{"cached_tokens":8}}}`, Done},
			agent.Usage{PromptTokens: 10, CachedTokens: 8, CompletionTokens: 1, TotalTokens: 11},
		},
		{"absent", []string{Hello, Done}, estimate},
		{"zero", []string{Hello, usage(0, 0, 0), Done}, estimate},
		{"negative", []string{Hello, usage(-5, -5, -10), Done}, estimate},
		{"broken stream", []string{Hello}, estimate},
	}
	for _, tt := range tests {
		if reply, err := dial.Ask(t, Streaming(SSE(tt.events...))); reply.Usage != tt.want {
			t.Errorf("%s: got %+v (%v); want %+v", tt.name, reply.Usage, err, tt.want)
		}
	}
}
