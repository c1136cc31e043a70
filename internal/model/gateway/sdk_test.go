package gateway

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	openairesponses "github.com/openai/openai-go/v3/responses"
)

// attempts is an HTTP client that counts an SDK's requests, retries too.
type attempts struct{ atomic.Int64 }

func (a *attempts) Do(r *http.Request) (*http.Response, error) {
	a.Add(1)
	return http.DefaultClient.Do(r)
}

func TestAnthropicsSDK(t *testing.T) {
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		if h := r.Header; h.Get("X-Api-Key") != key || !strings.Contains(h.Get("Anthropic-Beta"), "new-2027-01-01") ||
			h.Get("Anthropic-Version") == "" || h.Get("Anthropic-Workspace-Id") != "" || r.URL.RawQuery != "beta=true" {
			t.Errorf("the provider got %v with %v", r.URL, h)
		}
		w.Header().Set("Anthropic-Ratelimit-Tokens-Remaining", "9")
		if strings.HasSuffix(r.URL.Path, "count_tokens") {
			answer(200, "application/json", `{"input_tokens":12}`)(w, r)
			return
		}
		answer(200, "text/event-stream", namedEvent("message_start", `,"message":{"usage":{"input_tokens":10}}`)+
			namedEvent("ping", "")+
			namedEvent("content_block_start",
				`,"index":0,"content_block":{"type":"tool_use","name":"bash","input":{}}`)+
			namedEvent("content_block_delta",
				`,"index":0,"delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}`)+
			namedEvent("content_block_stop", `,"index":0`)+
			namedEvent("message_delta", `,"delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":5}`)+
			namedEvent("message_stop", ""))(w, r)
	})
	var sent attempts
	client := anthropic.NewClient(
		anthropicoption.WithBaseURL(g.url), anthropicoption.WithAPIKey(DummyKey), anthropicoption.WithHTTPClient(&sent),
		anthropicoption.WithHeader("Anthropic-Workspace-Id", "another"), anthropicoption.WithQuery("beta", "true"))
	params := anthropic.BetaMessageNewParams{
		Model: "other", MaxTokens: 100, Betas: []anthropic.AnthropicBeta{"new-2027-01-01"},
		System:   []anthropic.BetaTextBlockParam{{Text: "Be brief."}},
		Messages: []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock("hi"))},
	}

	var message anthropic.BetaMessage
	var response *http.Response
	stream := client.Beta.Messages.NewStreaming(t.Context(), params, anthropicoption.WithResponseInto(&response))
	for stream.Next() {
		if err := message.Accumulate(stream.Current()); err != nil {
			t.Fatal(err)
		}
	}
	if err := stream.Err(); err != nil || len(message.Content) != 1 || string(message.Content[0].Input) != `{"a":1}` {
		t.Fatalf("got %+v and %v", message, err)
	}
	if used := <-g.calls; used.TotalTokens != 15 || response.Header.Get("Anthropic-Ratelimit-Tokens-Remaining") != "9" {
		t.Errorf("used %+v, and got %v", used, response.Header)
	}

	count, err := client.Beta.Messages.CountTokens(t.Context(), anthropic.BetaMessageCountTokensParams{
		Model: params.Model, Messages: params.Messages, Betas: params.Betas,
	})
	if err != nil || count.InputTokens != 12 {
		t.Errorf("counting gave %+v and %v", count, err)
	}
	models, err := client.Models.List(t.Context(), anthropic.ModelListParams{})
	if err != nil || len(models.Data) != 1 || models.Data[0].DisplayName != "pinned" {
		t.Errorf("listing gave %+v and %v", models, err)
	}

	g.spent = errors.New("token limit")
	sent.Store(0)
	_, err = client.Beta.Messages.New(t.Context(), params)
	refusal, ok := errors.AsType[*anthropic.Error](err)
	if !ok || refusal.Type() != "billing_error" || sent.Load() != 1 {
		t.Errorf("a spent budget gave %v after %d requests", err, sent.Load())
	}
}

func TestOpenAIsSDK(t *testing.T) {
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		stream := `data: {"choices":[{"delta":{"content":"hello"},"finish_reason":"stop"}]}` + "\n\n" +
			`data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":6}}` + "\n\ndata: [DONE]\n\n"
		if r.URL.Path == responses {
			stream = namedEvent("response.output_text.delta", `,"delta":"hello"`) + namedEvent("ping", "") +
				namedEvent("response.completed", `,"response":{"usage":{"input_tokens":5,"output_tokens":6}}`)
		}
		answer(200, "text/event-stream", stream)(w, r)
	})
	var sent attempts
	client := openai.NewClient(
		openaioption.WithBaseURL(g.url+"/v1"), openaioption.WithAPIKey(DummyKey), openaioption.WithHTTPClient(&sent))
	params := openairesponses.ResponseNewParams{
		Model: "other", Input: openairesponses.ResponseNewParamsInputUnion{OfString: openai.String("hi")},
		PromptCacheOptions: openairesponses.ResponseNewParamsPromptCacheOptions{Mode: "implicit"},
		Tools: []openairesponses.ToolUnionParam{
			{OfToolSearch: &openairesponses.ToolSearchToolParam{Execution: "client"}},
		},
	}

	var text string
	events := client.Responses.NewStreaming(t.Context(), params)
	for events.Next() {
		text += events.Current().Delta
	}
	chunks := client.Chat.Completions.NewStreaming(t.Context(), openai.ChatCompletionNewParams{
		Model: "other", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")},
	})
	for chunks.Next() {
		text += chunks.Current().Choices[0].Delta.Content
	}
	if err := errors.Join(events.Err(), chunks.Err()); err != nil || text != "hellohello" {
		t.Fatalf("got %q and %v", text, err)
	}
	if used := (<-g.calls).Plus(<-g.calls); used.TotalTokens != 22 {
		t.Errorf("used %+v", used)
	}

	g.spent = errors.New("token limit")
	sent.Store(0)
	_, err := client.Responses.New(t.Context(), params)
	if refusal, ok := errors.AsType[*openai.Error](err); !ok || refusal.Code != "budget_spent" || sent.Load() != 1 {
		t.Errorf("a spent budget gave %v after %d requests", err, sent.Load())
	}
}
