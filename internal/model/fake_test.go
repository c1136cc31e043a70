package model

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nestbox/nestbox/agent"
)

// fake is a client whose server is in memory, so that it runs on synctest's clock. The handlers answer in turn,
// and the last one from then on.
type fake struct {
	*Client
	t        *testing.T
	mu       sync.Mutex
	handlers []http.HandlerFunc
	// hang keeps every body open after its last byte.
	hang          bool
	paths, bodies []string
	times         []time.Time
	waits         []time.Duration
}

func newFake(t *testing.T, config Config, handlers ...http.HandlerFunc) *fake {
	t.Helper()
	config.BaseURL, config.Model = cmp.Or(config.BaseURL, "http://localhost/v1"), cmp.Or(config.Model, "m")
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	f := &fake{Client: client, t: t, handlers: handlers}
	client.transport.client.Transport = f
	return f
}

func (f *fake) RoundTrip(req *http.Request) (*http.Response, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(req.Body)
	recorder := httptest.NewRecorder()
	f.handlers[min(len(f.bodies), len(f.handlers)-1)](recorder, req)
	f.paths, f.bodies, f.times = append(f.paths, req.URL.Path), append(f.bodies, string(body)), append(f.times, time.Now())
	resp := recorder.Result()
	if f.hang {
		r, w := io.Pipe()
		context.AfterFunc(req.Context(), func() { w.CloseWithError(req.Context().Err()) })
		resp.Body = io.NopCloser(io.MultiReader(resp.Body, r))
	}
	return resp, nil
}

func (f *fake) try(req agent.Request) (agent.Reply, error) {
	return f.Complete(Observe(f.t.Context(), Observer{Retry: func(_ int, wait time.Duration, _ string) {
		f.waits = append(f.waits, wait)
	}}), req)
}

func (f *fake) complete(req agent.Request) agent.Reply {
	f.t.Helper()
	reply, err := f.try(req)
	if err != nil {
		f.t.Fatal(err)
	}
	return reply
}

func greet() http.HandlerFunc { return streaming(sse(hello, done)) }

func refuse(status int, message string) http.HandlerFunc {
	return respond(status, "application/json", `{"error":{"message":`+string(encode(message))+`}}`)
}

// resumed returns the request that follows reply, after a trip through JSON.
func resumed(t *testing.T, reply agent.Reply) agent.Request {
	t.Helper()
	req := question()
	req.Messages = append(req.Messages, reply.Message)
	for _, call := range reply.Message.Calls {
		req.Messages = append(req.Messages, agent.Message{Role: agent.RoleTool, CallID: call.ID, Text: "r"})
	}
	var out agent.Request
	data, err := json.MarshalIndent(req, "", " ")
	if err != nil || json.Unmarshal(data, &out) != nil {
		t.Fatalf("the history does not survive JSON: %v", err)
	}
	return out
}

// wantParts checks that body has each part, and none of those that start with "!".
func wantParts(t *testing.T, body string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text, absent := strings.CutPrefix(part, "!"); strings.Contains(body, text) == absent {
			t.Errorf("want %s in %s", part, body)
		}
	}
}
