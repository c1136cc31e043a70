package model_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
	"github.com/nestbox/nestbox/internal/model/openai"
)

// dial makes the clients of these tests, which need some dialect to get a reply through.
var dial = Constructor(openai.New)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func TestNewRefuses(t *testing.T) {
	for url, want := range map[string]string{
		"":                                     "not an http",
		"localhost:11434/v1":                   "not an http",
		"http:///v1":                           "not an http",
		Key:                                    "not an http",
		"http://me:" + Key + "@localhost":      "password",
		"http://localhost/v1?key=" + Key:       "query",
		"http://localhost/v1/chat/completions": "remove that part",
	} {
		_, err := dial(model.Config{BaseURL: url})
		WantError(t, err, want)
	}
	_, err := dial(model.Config{BaseURL: "http://localhost", APIKey: Key + "\nmore"})
	WantError(t, err, "line break")
}

func TestRefusals(t *testing.T) {
	tests := []struct {
		status int
		body   string
		want   []string
	}{
		{401, `{"error":{"message":"Bad key ` + Key + `."}}`,
			[]string{"401", "Bad key [key]. Check", "NESTBOX_API_KEY"}},
		{404, `{"error":"no such model"}`, []string{"404", ": no such model.", "--model"}},
		{429, `{"detail":"slow down"}`, []string{": slow down.", "-j"}},
		{400, `{"message":"two\nlines\u001b"}`, []string{": two lines"}},
		{502, strings.Repeat("x", model.MaxMessageRunes-10) + Key + strings.Repeat("y", 1<<20),
			[]string{"[key]yyyyy…"}},
	}
	for _, tt := range tests {
		_, err := dial.Ask(t, Respond(tt.status, "application/json", tt.body))
		WantError(t, err, tt.want...)
		if e, ok := errors.AsType[*model.Error](err); !ok || e.Status != tt.status {
			t.Errorf("got %#v; want status %d", err, tt.status)
		}
	}
	_, err := dial.Connect(t, Serve(t, Respond(401, "text/plain", "")), "").Complete(t.Context(), Question())
	WantError(t, err, "No API key is set")
}

func TestServerIsDown(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	_, err := dial.Connect(t, server.URL, Key).Complete(t.Context(), Question())
	WantError(t, err, server.URL, "cannot be reached", "--base-url")
}

func TestRedirects(t *testing.T) {
	other := Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the request followed a redirect to another server")
	}))
	_, err := dial.Ask(t, http.RedirectHandler(other, http.StatusTemporaryRedirect))
	WantError(t, err, "307", other)

	mux := http.NewServeMux()
	mux.Handle("/v1/", http.RedirectHandler("/moved", http.StatusPermanentRedirect))
	mux.Handle("POST /moved", Streaming(SSE(Hello, Done)))
	if reply, err := dial.Ask(t, mux); err != nil || reply.Message.Text != "hello" {
		t.Errorf("after a redirect within the server: %+v, %v", reply, err)
	}
}

func TestCancelGivesTheCause(t *testing.T) {
	cause := errors.New("the deadline passed")
	ctx, cancel := context.WithCancelCause(t.Context())
	url := Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Streaming(SSE(Hello))(w, r)
		w.(http.Flusher).Flush()
		cancel(cause)
		<-r.Context().Done()
	}))
	if _, err := dial.Connect(t, url, "").Complete(ctx, Question()); !errors.Is(err, cause) {
		t.Errorf("got %v; want %v", err, cause)
	}
}

func TestServerThatStaysOpenAfterTheEnd(t *testing.T) {
	reply, err := dial.Ask(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Streaming(SSE(Hello, Done))(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	if err != nil || reply.Message.Text != "hello" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestConnectionsAreReused(t *testing.T) {
	const agents, rounds = 32, 3
	var connections atomic.Int32
	var arrived [rounds]sync.WaitGroup
	for i := range arrived {
		arrived[i].Add(agents)
	}
	var requests atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		round := &arrived[(requests.Add(1)-1)/agents]
		round.Done()
		round.Wait()
		// The padding is left unread by a client that stops at the end marker.
		Streaming(SSE(Hello, Done)+strings.Repeat("\n", 16<<10))(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client := dial.Connect(t, server.URL, "")
	for range rounds {
		var wg sync.WaitGroup
		for range agents {
			wg.Go(func() {
				if _, err := client.Complete(t.Context(), Question()); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	}
	// Without reuse each round opens a set of its own. A busy machine may lose a few to drainTime.
	if got := connections.Load(); got >= 2*agents {
		t.Errorf("%d agents opened %d connections in %d rounds", agents, got, rounds)
	}
}
