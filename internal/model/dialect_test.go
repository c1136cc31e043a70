package model_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

// plainDialect shares nothing with OpenAI's APIs: it has its own path and key header, each event is a piece of text,
// and the last one is "stop".
type plainDialect struct{ terse *atomic.Bool }

func (d plainDialect) Encode(config model.Config, _ agent.Request) (model.Exchange, error) {
	return model.Exchange{
		Path:       "/messages",
		Header:     http.Header{"X-Api-Key": {config.APIKey}},
		Body:       fmt.Appendf(nil, `{"terse":%v}`, d.terse.Load()),
		NewDecoder: func(func(string)) model.Decoder { return &plainDecoder{} },
		Adapt: func(e *model.Error) bool {
			return e.BadRequest() && e.Mentions("be terse") && !d.terse.Swap(true)
		},
	}, nil
}

func (d plainDialect) Forward(config model.Config, _ model.Relayed) (model.Exchange, error) {
	return d.Encode(config, agent.Request{})
}

type plainDecoder struct{ text string }

func (d *plainDecoder) Add(event model.Event) (last bool, err error) {
	var piece string
	if err := json.Unmarshal(event.Data, &piece); err != nil {
		return false, model.ReportedError(event.Data)
	}
	if piece != "stop" {
		d.text += piece
	}
	return piece == "stop", nil
}

func (d *plainDecoder) End(brokeOff error) error { return brokeOff }

func (d *plainDecoder) Progress() model.Progress {
	return model.Progress{Begun: d.text != "", Written: len(d.text)}
}

func (d *plainDecoder) Message() (message agent.Message, cut bool) {
	return agent.Message{Role: agent.RoleAssistant, Text: d.text}, false
}

var dialPlain Constructor = func(config model.Config) (*model.Client, error) {
	return model.New(config, plainDialect{terse: new(atomic.Bool)})
}

func TestAnyDialectGetsRetriesAndMetering(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Api-Key") != Key || r.Header.Get("Authorization") != "" {
				t.Errorf("the headers are %v", r.Header)
			}
			Streaming(SSE(`"hel"`, `"lo"`, `"stop"`))(w, r)
		}
		f := dialPlain.Fake(t, model.Config{APIKey: Key, Prices: map[string]model.Price{"m": {Output: 1e6}}},
			Refuse(400, "Be terse"),
			Streaming("event: error\ndata: {\"type\":\"overloaded_error\"}\n\n"),
			Streaming(SSE(`"half"`)),
			answer)
		reply := f.MustComplete(Question())
		want := agent.Usage{
			PromptTokens: 18, CompletionTokens: 3, TotalTokens: 21, Cost: 3, Priced: true, Estimated: true,
		}
		if reply.Message.Text != "hello" || reply.Usage != want || len(f.Waits) != 2 {
			t.Errorf("got %+v after waits of %v", reply, f.Waits)
		}
		if f.Paths[3] != "/v1/messages" || f.Bodies[3] != `{"terse":true}` {
			t.Errorf("sent %q to %q", f.Bodies, f.Paths)
		}
	})
}

func TestAnyDialectIsRelayed(t *testing.T) {
	f := dialPlain.Fake(t, model.Config{}, Streaming(SSE(`"hello"`, `"stop"`, `"unread"`)))
	var emitted string
	reply, err := f.Relay(t.Context(), model.Relayed{Emit: func(event model.Event) error {
		emitted += string(event.Data)
		return nil
	}})
	if err != nil || emitted != `"hello""stop"` || reply.Usage.CompletionTokens != 2 {
		t.Errorf("got %+v and %v, and emitted %s", reply, err, emitted)
	}
}
