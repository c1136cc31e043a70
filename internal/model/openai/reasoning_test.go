package openai

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/effort"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func TestEffortForEachProvider(t *testing.T) {
	const routed = `"reasoning":{"effort":"medium"}`
	for _, tt := range []struct {
		provider, model string
		effort          effort.Level
		want            string
	}{
		{"openai", "gpt-5.2", "", `"reasoning_effort":"medium"`},
		{"openai", "gpt-5.4", "", routed},
		{"openai", "gpt-5.4", effort.None, `"reasoning":{"effort":"none"}`},
		{"openai", "gpt-5.4-pro", "", "!effort"},
		{"openai", "o3", "", "!effort"},
		{"openai", "gpt-4.1", effort.High, "!effort"},
		{"xai", "grok-4.6", effort.High, `"reasoning_effort":"high"`},
		{"azure", "gpt-5.4", "", routed},
		{"", "gpt-5.1", "", `"reasoning_effort":"medium"`},
		{"", "m", "", "!effort"},
		{"ollama", "qwen3", effort.Low, `"reasoning_effort":"low"`},
		{"deepseek", "deepseek-v4-pro", effort.None, `"thinking":{"type":"disabled"}`},
		{"openrouter", "openai/gpt-5.2", "", routed},
		{"openrouter", "anthropic/claude-opus-4.7", "", routed},
		{"openrouter", "anthropic/claude-opus-4.7", "", "!temperature"},
	} {
		config := model.Config{Provider: tt.provider, Model: tt.model, Effort: tt.effort, Temperature: new(0.0)}
		f := dial.Fake(t, config, Refuse(400, "no"))
		_, err := f.Try(Question())
		WantError(t, err, "400")
		WantParts(t, f.Bodies[len(f.Bodies)-1], tt.want)
	}
}

func TestRefusedEffortMovesTowardsMedium(t *testing.T) {
	refusal := Refuse(400, "Unsupported value: 'reasoning_effort' does not support that with this model")
	f := dial.Fake(t, model.Config{Effort: effort.XHigh}, refusal, Greet(), refusal, refusal, Greet())
	f.MustComplete(Question())
	f.MustComplete(Question())
	for i, want := range []string{`"xhigh"`, `"high"`, `"high"`, `"medium"`, "!effort"} {
		WantParts(t, f.Bodies[i], want)
	}
}

func TestProxyWithoutResponsesStillWorks(t *testing.T) {
	advice := Refuse(400, "Function tools with reasoning_effort are not supported. Please use /v1/responses instead.")
	for _, status := range []int{403, 404, 405, 501} {
		f := dial.Fake(t, model.Config{Model: "gpt-5.4"}, advice, Refuse(status, "no such page"), advice, Greet())
		f.MustComplete(Question())
		WantParts(t, f.Bodies[3], `"messages"`, "!effort")
	}
}

func TestReasoningFieldGoesBackToLocalServers(t *testing.T) {
	stream := Streaming(SSE(`{"choices":[{"delta":{"reasoning":"h"}}]}`, `{"choices":[{"delta":{"reasoning":"m"}}]}`,
		CallPiece(0, "a", "t", "{}"), Done))
	const field = `"reasoning":"hm"`
	for provider, want := range map[string]string{"ollama": field, "": field, "openrouter": "!" + field} {
		f := dial.Fake(t, model.Config{Provider: provider}, stream)
		f.MustComplete(resumed(t, f.MustComplete(Question())))
		WantParts(t, f.Bodies[len(f.Bodies)-1], want)
	}
	f := dial.Fake(t, model.Config{}, stream, Refuse(400, "property 'reasoning' is unsupported"), Greet())
	f.MustComplete(resumed(t, f.MustComplete(Question())))
	WantParts(t, f.Bodies[2], "!"+field)
}

func TestCommentaryIsNoPartOfTheAnswer(t *testing.T) {
	item := func(phase, text string) string {
		return `{"type":"message","id":"` + phase + `","phase":"` + phase + `","content":[{"text":"` + text + `"}]}`
	}
	added := func(item string) string { return `{"type":"response.output_item.added","item":` + item + `}` }
	delta := func(text string) string { return strings.Replace(textEvent, "hello", text, 1) }
	const remark, final = "I will check the tests.", "All pass."
	first, second := item("commentary", remark), item("final_answer", final)
	last := `{"type":"response.completed","response":{"output":[` + first + "," + second + `]}}`
	for stream, wantStreamed := range map[string]string{
		SSE(added(first), delta(remark), added(second), delta(final), last): final,
		SSE(last):                              final,
		SSE(delta(remark), delta(final), last): remark + final,
	} {
		f := dial.Fake(t, model.Config{API: apiResponses}, Streaming(stream))
		var streamed string
		ctx := model.Observe(t.Context(), model.Observer{Text: func(delta string) { streamed += delta }})
		reply, err := f.Complete(ctx, Question())
		if m := reply.Message; err != nil || m.Text != final || m.Reasoning != remark || streamed != wantStreamed {
			t.Errorf("got %+v and %v, streamed %q", reply, err, streamed)
		}
		// The second text is what a journal of the last release holds.
		for _, reply.Message.Text = range []string{final, remark + final} {
			f.MustComplete(resumed(t, reply))
			WantParts(t, f.Bodies[len(f.Bodies)-1], `"phase":"commentary"`, remark, `"phase":"final_answer"`)
		}
	}
}

func TestRefusalIsAnError(t *testing.T) {
	const item = `{"type":"message","content":[{"type":"refusal","refusal":"I cannot"}]}`
	for api, stream := range map[string]string{
		apiChat: SSE(`{"choices":[{"delta":{"refusal":"I cannot"}}]}`, Finish("stop"), Done),
		apiResponses: SSE(`{"type":"response.refusal.delta","delta":"I cannot"}`,
			`{"type":"response.completed","response":{"output":[`+item+`]}}`),
	} {
		reply, err := dial.Fake(t, model.Config{API: api}, Streaming(stream)).Try(Question())
		WantError(t, err, "refused the request: I cannot. ")
		if reply.Usage.TotalTokens == 0 {
			t.Errorf("%s: the refusal was free", api)
		}
	}
}

func TestRelabelledEndIsNoAnswer(t *testing.T) {
	for end, want := range map[string]string{
		`{"choices":[{"delta":{},"finish_reason":"stop","native_finish_reason":"refusal"}]}`: "refused",

		Finish("content_filtered"):     "filter",
		Finish("guardrail_intervened"): "filter",
	} {
		_, err := dial.Fake(t, model.Config{}, Streaming(SSE(Hello, end, Done))).Try(Question())
		WantError(t, err, want)
	}
	full := Streaming(SSE(Hello, Finish("stop"), `{"usage":{"completion_tokens":100}}`, Done))
	if !dial.Fake(t, model.Config{MaxTokens: 100}, full).MustComplete(Question()).Cut {
		t.Error("an answer that fills the reply limit passed for whole")
	}
}

func TestRoutedClaudeLosesThinkingThatNoLongerHolds(t *testing.T) {
	thought := Streaming(SSE(
		`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","signature":"sig"}]}}]}`,
		CallPiece(0, "a", "t", "{}"), Done))
	invalid := Refuse(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
	config := model.Config{Provider: "openrouter", Model: "anthropic/claude-opus-5.5"}
	f := dial.Fake(t, config, thought, Greet(), invalid, Greet())
	reply := f.MustComplete(Question())
	changed := resumed(t, reply)
	changed.Messages[0].Text = "summary"
	f.MustComplete(changed)
	f.MustComplete(resumed(t, reply))
	for i, want := range []string{`!"sig"`, `"sig"`, `!"sig"`} {
		WantParts(t, f.Bodies[i+1], want)
	}
}
