// Package modeltest has what the tests of a model.Client and of its dialects share: an in-memory server, canned
// replies and assertions.
package modeltest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
)

// Constructor makes a client of one dialect, as openai.New does.
type Constructor func(model.Config) (*model.Client, error)

// Fake is a client whose server is in memory, so that it runs on synctest's clock.
type Fake struct {
	*model.Client
	// Hang keeps every response open after its last byte.
	Hang bool
	// Paths, Bodies and Times have an entry for each request, and Waits one for each retry that Try saw announced.
	Paths, Bodies []string
	Times         []time.Time
	Waits         []time.Duration

	t        *testing.T
	mu       sync.Mutex
	handlers []http.HandlerFunc
}

// Fake returns a client whose requests the handlers answer in turn, and the last of them from then on.
func (newClient Constructor) Fake(t *testing.T, config model.Config, handlers ...http.HandlerFunc) *Fake {
	t.Helper()
	f := &Fake{t: t, handlers: handlers}
	config.BaseURL, config.Model = cmp.Or(config.BaseURL, "http://localhost/v1"), cmp.Or(config.Model, "m")
	config.Transport = f
	var err error
	if f.Client, err = newClient(config); err != nil {
		t.Fatal(err)
	}
	return f
}

// RoundTrip implements http.RoundTripper.
func (f *Fake) RoundTrip(req *http.Request) (*http.Response, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(req.Body)
	recorder := httptest.NewRecorder()
	f.handlers[min(len(f.Bodies), len(f.handlers)-1)](recorder, req)
	f.Paths, f.Bodies = append(f.Paths, req.URL.Path), append(f.Bodies, string(body))
	f.Times = append(f.Times, time.Now())
	resp := recorder.Result()
	if f.Hang {
		r, w := io.Pipe()
		context.AfterFunc(req.Context(), func() { w.CloseWithError(req.Context().Err()) })
		resp.Body = io.NopCloser(io.MultiReader(resp.Body, r))
	}
	return resp, nil
}

// Try calls Complete and notes the waits between its retries.
func (f *Fake) Try(req agent.Request) (agent.Reply, error) {
	note := func(_ int, wait time.Duration, _ string) { f.Waits = append(f.Waits, wait) }
	return f.Complete(model.Observe(f.t.Context(), model.Observer{Retry: note}), req)
}

// MustComplete is Try for a call that should succeed.
func (f *Fake) MustComplete(req agent.Request) agent.Reply {
	f.t.Helper()
	reply, err := f.Try(req)
	if err != nil {
		f.t.Fatal(err)
	}
	return reply
}
