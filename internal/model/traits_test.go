package model_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/catalog"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

// The models are taken from the catalog, so that these tests outlive its renewal.

func TestWhereTheCatalogApplies(t *testing.T) {
	gpt, glm, groq := catalog.Suggested(model.OpenAI), catalog.Suggested(model.Zhipu), catalog.Suggested("groq")
	for _, tt := range []struct {
		provider, url, name string
		known               bool
	}{
		{provider: model.OpenAI, name: gpt, known: true},
		{provider: model.Azure, name: gpt, known: true},
		{url: "https://gateway.example/v1", name: gpt, known: true},
		{url: "https://api.groq.com/openai/v1", name: groq, known: true},
		{provider: model.Zhipu, name: glm, known: true},
		{url: "http://localhost:8000/v1", name: glm},
		{provider: model.Ollama, name: gpt},
		{provider: model.OpenAI, name: gpt + "-next"},
	} {
		got := model.Config{Provider: tt.provider, BaseURL: tt.url}.FittedTo(tt.name)
		if (got.Traits.Price != nil) != tt.known || (got.Window > 0) != tt.known || (got.MaxTokens > 8000) != tt.known {
			t.Errorf("%+v: got %+v", tt, got)
		}
	}
}

func TestTheUsersSettingsWin(t *testing.T) {
	name, price := catalog.Suggested(model.OpenAI), model.Price{Input: 7, Output: 8, CacheWrite: 9}
	config := model.Config{MaxTokens: 5, Window: 6, Prices: map[string]model.Price{name: price}}
	if got := config.FittedTo(name); got.MaxTokens != 5 || got.Window != 6 || *got.Traits.Price != price {
		t.Errorf("got %+v", got)
	}
}

func TestAMillionCacheWrites(t *testing.T) {
	const usage = `{"usage":{"prompt_tokens":1000000,"prompt_tokens_details":{"cache_write_tokens":1000000}}}`
	claude := catalog.Suggested(model.Anthropic)
	own := map[string]model.Price{"usual": {Input: 4}, "given": {Input: 4, CacheWrite: 8}}
	for name, want := range map[string]float64{
		"usual": 5, "given": 8, claude: 1.25 * catalog.Lookup(model.Anthropic, claude).Price.Input,
	} {
		f := dial.Fake(t, model.Config{Model: name, Prices: own}, Streaming(SSE(usage, Finish("stop"), Done)))
		if got := f.MustComplete(Question()).Usage; math.Abs(got.Cost-want) > 1e-9 {
			t.Errorf("%s: got %+v, want a cost of %v", name, got, want)
		}
	}
}

func TestALongPromptCostsMore(t *testing.T) {
	gpt := catalog.Suggested(model.OpenAI)
	listed := *catalog.Lookup(model.OpenAI, gpt).Price
	for _, tt := range []struct {
		own           map[string]model.Price
		prompt        int
		input, output float64
	}{
		{nil, 272_000, 1, 1}, {nil, 272_001, 2, 1.5}, {map[string]model.Price{gpt: listed}, 272_001, 1, 1},
	} {
		usage := fmt.Sprintf(`{"usage":{"prompt_tokens":%d,"completion_tokens":1000}}`, tt.prompt)
		f := dial.Fake(t, model.Config{Model: gpt, Prices: tt.own}, Streaming(SSE(usage, Finish("stop"), Done)))
		want := (tt.input*listed.Input*float64(tt.prompt) + tt.output*listed.Output*1000) / 1e6
		if got := f.MustComplete(Question()).Usage.Cost; math.Abs(got-want) > 1e-9 {
			t.Errorf("%+v: got a cost of %v, want %v", tt, got, want)
		}
	}
}

func TestTheReplyLimitGrowsAfterACut(t *testing.T) {
	cut := Streaming(SSE(Hello, Finish("length"), Done))
	for name, tt := range map[string]struct {
		own      int
		handlers []http.HandlerFunc
		want     string
	}{
		"by default":   {0, []http.HandlerFunc{cut}, "8000 32000 64000 64000"},
		"the user's":   {100, []http.HandlerFunc{cut}, "100 100 100 100"},
		"if it is cut": {0, []http.HandlerFunc{Greet()}, "8000 8000 8000 8000"},
		"until it is refused": {
			0, []http.HandlerFunc{cut, Refuse(400, "invalid parameter"), cut}, "8000 32000 8000 8000 8000",
		},
	} {
		f := dial.Fake(t, model.Config{MaxTokens: tt.own}, tt.handlers...)
		for range 4 {
			f.MustComplete(Question())
		}
		for i, limit := range strings.Fields(tt.want) {
			if !strings.Contains(f.Bodies[i], fmt.Sprintf(`"max_tokens":%s,`, limit)) {
				t.Errorf("%s: request %d is %s, want a limit of %s", name, i, f.Bodies[i], limit)
			}
		}
	}
}

func TestTheCatalogsReplyLimitFallsIfTheServerBlamesIt(t *testing.T) {
	credit := Refuse(402, "This request requires more credits, or fewer max_tokens")
	rate := Refuse(429, "Request too large for this model on tokens per min (TPM)")
	for name, tt := range map[string]struct {
		own      int
		handlers []http.HandlerFunc
		want     string
	}{
		"little credit":    {0, []http.HandlerFunc{credit, credit, Greet()}, "64000 32000 16000 16000"},
		"a low rate limit": {0, []http.HandlerFunc{rate}, "64000 32000 16000 8000 8000"},
		"another cause":    {0, []http.HandlerFunc{Refuse(400, "no")}, "64000 64000"},
		"a long prompt":    {0, []http.HandlerFunc{Refuse(400, "max_tokens, context window")}, "64000 64000"},
		"the user's":       {20000, []http.HandlerFunc{credit}, "20000 20000"},
	} {
		f := dial.Fake(t, model.Config{Model: catalog.Suggested(model.Anthropic), MaxTokens: tt.own}, tt.handlers...)
		for range 2 {
			_, _ = f.Try(Question()) // Only the requests matter.
		}
		var sent []string
		for _, body := range f.Bodies {
			_, rest, _ := strings.Cut(body, `"max_tokens":`)
			limit, _, _ := strings.Cut(rest, ",")
			sent = append(sent, limit)
		}
		if got := strings.Join(sent, " "); got != tt.want {
			t.Errorf("%s: sent the limits %s, want %s", name, got, tt.want)
		}
	}
}

func TestAzureTakesAResourcesEndpoint(t *testing.T) {
	for _, path := range []string{"", "/", "/openai", "/openai/v1/"} {
		for provider, host := range map[string]string{model.Azure: "mine.example", "": "mine.openai.azure.com"} {
			f := dial.Fake(t, model.Config{Provider: provider, BaseURL: "https://" + host + path}, Greet())
			f.MustComplete(Question())
			if f.Paths[0] != "/openai/v1/chat/completions" {
				t.Errorf("%q leads to %s", host+path, f.Paths[0])
			}
		}
	}
}

func TestEveryPresetButOllamaIsInTheCatalog(t *testing.T) {
	for _, p := range append(model.Presets(), model.ExtraPresets()...) {
		if known := catalog.Lookup(p.Name, catalog.Suggested(p.Name)).Known; known == (p.Name == model.Ollama) {
			t.Errorf("%s: its suggested model %q is known: %v", p.Name, catalog.Suggested(p.Name), known)
		}
	}
}
