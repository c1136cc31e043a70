package model_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func TestInfo(t *testing.T) {
	price := model.Price{Input: 1, Output: 2, CacheWrite: 3}
	config := model.Config{APIKey: Key, Window: 100, Prices: map[string]model.Price{"m": price}}
	for provider, neverPriced := range map[string]bool{model.OpenAI: true, model.OpenRouter: false, "": false} {
		config.Provider = provider
		client := dial.Fake(t, config).Client
		want := model.Info{Name: "m", Key: Key, Window: 100}
		want.Traits.Price, want.MayCutPrompts = &price, provider == ""
		if got := client.Info(); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, want %+v", provider, got, want)
		}
		want = model.Info{Name: "other", Key: Key, Window: 100, NeverPriced: neverPriced, MayCutPrompts: provider == ""}
		if got := client.WithModel("other").Info(); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, want %+v", provider, got, want)
		}
	}
}

func TestUsersPriceAppliesUnlessTheProviderReportsACost(t *testing.T) {
	const counts = `"prompt_tokens":10,"cached_tokens":4,"completion_tokens":2`
	config := model.Config{Prices: map[string]model.Price{"m": {Input: 1e6, CachedInput: 5e5, Output: 3e6}}}
	for usage, want := range map[string]float64{counts: 14, counts + `,"cost":0.5`: 0.5, counts + `,"cost":0`: 0} {
		f := dial.Fake(t, config, Streaming(SSE(Hello, `{"usage":{`+usage+`}}`, Done)))
		relayed, err := f.Relay(t.Context(), model.Relayed{
			Fields: map[string]json.RawMessage{}, Emit: func(model.Event) error { return nil },
		})
		own := f.MustComplete(Question()).Usage
		if err != nil || own != relayed.Usage || !own.Priced || own.Cost != want {
			t.Errorf("%s: got %+v, and relayed %+v, %v; want a cost of %v", usage, own, relayed.Usage, err, want)
		}
	}
}
