package anthropic

import (
	"encoding/json"
	"testing"

	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func TestWhereMessagesAreForwardedTo(t *testing.T) {
	for _, c := range []struct{ base, api, want string }{
		{"https://api.anthropic.com/v1", "", "https://api.anthropic.com/v1/messages"},
		{"https://openrouter.ai/api/v1", "", "https://openrouter.ai/api/v1/messages"},
		{"https://api.deepseek.com", "", "https://api.deepseek.com/anthropic/v1/messages"},
		{"https://api.z.ai/api/coding/paas/v4", "", "https://api.z.ai/api/anthropic/v1/messages"},
		{"https://api.z.ai/own", api, "https://api.z.ai/own/v1/messages"},
	} {
		exchange, err := NewDialect().Forward(model.Config{BaseURL: c.base, API: c.api},
			model.Relayed{API: model.MessagesAPI, Fields: map[string]json.RawMessage{}})
		if got := exchange.BaseURL + exchange.Path; err != nil || got != c.want {
			t.Errorf("%s: got %s and %v", c.base, got, err)
		}
	}
}

func TestAForwardedWriteForAnHourCostsDouble(t *testing.T) {
	config := model.Config{API: api, Model: "m", Prices: map[string]model.Price{"m": {Input: 4}}}
	f := dial.Fake(t, config, Streaming(SSE(`{"type":"message","stop_reason":"end_turn","usage":{"input_tokens":0,`+
		`"cache_creation_input_tokens":3000000,"cache_creation":{"ephemeral_1h_input_tokens":1000000}}}`)))
	reply, err := f.Relay(t.Context(), model.Relayed{
		API: model.MessagesAPI, Fields: map[string]json.RawMessage{}, Emit: func(model.Event) error { return nil },
	})
	if want := 2*4*1.25 + 1*4*2; err != nil || reply.Usage.Cost != want {
		t.Errorf("got %+v and %v, want a cost of %v", reply.Usage, err, want)
	}
}
