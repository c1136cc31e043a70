package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/nestbox/nestbox/agent"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

const (
	testKey = "sk-not-a-real-key"
	hello   = `{"choices":[{"delta":{"content":"hello"}}]}`
	done    = "[DONE]"
)

func question() agent.Request {
	return agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: "hi"}}}
}

func sse(events ...string) string {
	return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"
}

func respond(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func streaming(body string) http.HandlerFunc {
	return respond(http.StatusOK, "text/event-stream", body)
}

func serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func connect(t *testing.T, url, key string) *Client {
	t.Helper()
	client, err := New(Config{BaseURL: url + "/v1/", APIKey: key, Model: "m", Retries: -1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func ask(t *testing.T, handler http.Handler) (agent.Reply, error) {
	t.Helper()
	return connect(t, serve(t, handler), testKey).Complete(t.Context(), question())
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
	if strings.Contains(err.Error(), testKey[:8]) {
		t.Errorf("error %q shows the key", err)
	}
}

func TestNewRefuses(t *testing.T) {
	for url, want := range map[string]string{
		"":                                     "not an http",
		"localhost:11434/v1":                   "not an http",
		"http:///v1":                           "not an http",
		testKey:                                "not an http",
		"http://me:" + testKey + "@localhost":  "password",
		"http://localhost/v1?key=" + testKey:   "query",
		"http://localhost/v1/chat/completions": "remove that part",
	} {
		_, err := New(Config{BaseURL: url})
		wantError(t, err, want)
	}
	_, err := New(Config{BaseURL: "http://localhost", APIKey: testKey + "\nmore"})
	wantError(t, err, "line break")
}

func TestRequest(t *testing.T) {
	req := agent.Request{
		Messages: []agent.Message{
			{Role: agent.RoleAssistant},
			{Role: agent.RoleAssistant, Calls: []agent.Call{{ID: "a", Name: "t", Arguments: `{"x`}, {ID: "b"}}},
			{Role: agent.RoleTool, CallID: "a", Text: "r"},
		},
		Tools: []agent.ToolSpec{{Name: "t"}},
	}
	for key, authorization := range map[string]string{testKey: `["Bearer ` + testKey + `"]`, "": "[]"} {
		seen := make(chan string, 1)
		url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			seen <- fmt.Sprintf("%s %q %s", r.URL.Path, r.Header["Authorization"], body)
			streaming(sse(hello, done))(w, r)
		}))
		if _, err := connect(t, url, key).Complete(t.Context(), req); err != nil {
			t.Fatal(err)
		}
		got := <-seen
		for _, want := range []string{
			"/v1/chat/completions " + authorization,
			`"model":"m"`, `"stream":true`, `"include_usage":true`,
			`{"role":"assistant","content":"(empty)"}`,
			`"arguments":"{\"malformed_arguments\":`,
			`{"name":"unnamed","arguments":"{}"}`,
			`{"role":"tool","content":"r","tool_call_id":"a"}`,
			`"parameters":{"type":"object"`,
		} {
			if !strings.Contains(got, want) {
				t.Errorf("the request lacks %s:\n%s", want, got)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	tests := []struct {
		status int
		body   string
		want   []string
	}{
		{401, `{"error":{"message":"Bad key ` + testKey + `."}}`, []string{"401", "Bad key [key]. Check", "NESTBOX_API_KEY"}},
		{404, `{"error":"no such model"}`, []string{"404", ": no such model.", "--model"}},
		{429, `{"detail":"slow down"}`, []string{": slow down.", "-j"}},
		{400, `{"message":"two\nlines\u001b"}`, []string{": two lines"}},
		{502, strings.Repeat("x", maxMessageRunes-10) + testKey + strings.Repeat("y", 1<<20), []string{"[key]yyyyy…"}},
	}
	for _, tt := range tests {
		_, err := ask(t, respond(tt.status, "application/json", tt.body))
		wantError(t, err, tt.want...)
		if e, ok := errors.AsType[*Error](err); !ok || e.Status != tt.status {
			t.Errorf("got %#v; want status %d", err, tt.status)
		}
	}
	_, err := connect(t, serve(t, respond(401, "text/plain", "")), "").Complete(t.Context(), question())
	wantError(t, err, "No API key is set")
}

func TestServerIsDown(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	_, err := connect(t, server.URL, testKey).Complete(t.Context(), question())
	wantError(t, err, server.URL, "cannot be reached", "--base-url")
}

func TestRedirects(t *testing.T) {
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the request followed a redirect to another server")
	}))
	_, err := ask(t, http.RedirectHandler(other, http.StatusTemporaryRedirect))
	wantError(t, err, "307", other)

	mux := http.NewServeMux()
	mux.Handle("/v1/", http.RedirectHandler("/moved", http.StatusPermanentRedirect))
	mux.Handle("POST /moved", streaming(sse(hello, done)))
	if reply, err := ask(t, mux); err != nil || reply.Message.Text != "hello" {
		t.Errorf("after a redirect within the server: %+v, %v", reply, err)
	}
}

func TestCancelGivesTheCause(t *testing.T) {
	cause := errors.New("the deadline passed")
	ctx, cancel := context.WithCancelCause(t.Context())
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		streaming(sse(hello))(w, r)
		w.(http.Flusher).Flush()
		cancel(cause)
		<-r.Context().Done()
	}))
	if _, err := connect(t, url, "").Complete(ctx, question()); !errors.Is(err, cause) {
		t.Errorf("got %v; want %v", err, cause)
	}
}

func TestServerThatStaysOpenAfterTheEnd(t *testing.T) {
	reply, err := ask(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		streaming(sse(hello, done))(w, r)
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
		streaming(sse(hello, done)+strings.Repeat("\n", 16<<10))(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client := connect(t, server.URL, "")
	for range rounds {
		var wg sync.WaitGroup
		for range agents {
			wg.Go(func() {
				if _, err := client.Complete(t.Context(), question()); err != nil {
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
