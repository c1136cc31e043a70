package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/openai"
)

const (
	key       = "sk-the-real-key-0123456789"
	chat      = "/v1/chat/completions"
	responses = "/v1/responses"
	messages  = "/v1/messages"
)

// rig is a gateway between a client and a provider, with the real model client as its upstream.
type rig struct {
	t      *testing.T
	url    string
	client *model.Client
	// calls gets each relayed call's usage.
	calls chan agent.Usage
	spent error

	mu   sync.Mutex
	sent []string
}

func newRig(t *testing.T, provider http.HandlerFunc) *rig {
	g := &rig{t: t, calls: make(chan agent.Usage, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "Bearer "+key || r.Header.Get("OpenAI-Project") != "" ||
			r.URL.RawQuery != "" && r.URL.RawQuery != "beta=true" {
			t.Errorf("the provider got %v with %v", r.URL, r.Header)
		}
		g.mu.Lock()
		g.sent = append(g.sent, string(body))
		g.mu.Unlock()
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		provider(w, r)
	}))
	t.Cleanup(server.Close)
	var err error
	if g.client, err = openai.New(model.Config{BaseURL: server.URL + "/v1", APIKey: key, Model: "pinned"}); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	g.url = "http://" + listener.Addr().String()
	gateway := New(Options{
		Client: g.client, Upstream: g, Redactor: redact.New(key, "a&secret-value"), Allowed: []string{"fresh"},
	})
	var conns sync.WaitGroup
	conns.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conns.Go(func() { gateway.ServeConn(t.Context(), conn) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		conns.Wait()
	})
	return g
}

func (g *rig) Relay(ctx context.Context, request model.Relayed) error {
	if g.spent != nil {
		return g.spent
	}
	reply, err := g.client.Relay(ctx, request)
	g.calls <- reply.Usage
	return err
}

func (g *rig) Refused(string) {}

func (g *rig) requests() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return strings.Join(g.sent, "\n")
}

// post returns the status, the headers about retries and the body, and "cut" after one that broke off.
// header holds names and values.
func (g *rig) post(path, body string, header ...string) string {
	g.t.Helper()
	url := g.url + path + "?model=other"
	request, _ := http.NewRequestWithContext(g.t.Context(), http.MethodPost, url, strings.NewReader(body))
	request.Header.Set("OpenAI-Project", "another")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		g.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		text = append(text, "cut"...)
	}
	if all := fmt.Sprint(response.Header, string(text)); strings.Contains(all, key[:12]) {
		g.t.Errorf("the reply holds the key: %s", all)
	}
	return fmt.Sprintf("%d %s%s %s", response.StatusCode,
		response.Header.Get("X-Should-Retry"), response.Header.Get("Retry-After"), text)
}

func answer(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for name, value := range map[string]string{
			"Content-Type": contentType, "X-Echo": key, "Retry-After": "7", "Location": "/v1/moved",
		} {
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestWhatIsSent(t *testing.T) {
	const schema = `{"z":{"$ref":"#/$defs/a"},"a":1e400}`
	for _, c := range []struct{ path, body, want string }{
		{chat, `{"model":"a", "model":"b", "store":true, "service_tier":"priority", ` +
			`"seed":null, "stop":["x"], "temperature":0}`,
			`{"model":"pinned","stop":["x"],"temperature":0}`},
		{chat, `{"stream":true,"stream_options":{"include_usage":false}}`,
			`{"model":"pinned","stream":true,"stream_options":{"include_usage":true}}`},
		{chat, `{"messages":[{"role":"assistant","content":null,"audio":null,"Content":"x",` +
			`"tool_calls":[{"id":"1","index":0}]}]}`,
			`{"messages":[{"role":"assistant","content":null,"tool_calls":[{"id":"1"}]}],"model":"pinned"}`},
		{chat, `{"messages":[{"content": "a&secret-value"}]}`,
			`{"messages":[{"content":"` + redact.Mark + `"}],"model":"pinned"}`},
		{chat, `{"tools":[{"type":"web_search","type":"function","function":{"parameters":` + schema + `}}],` +
			`"tool_choice":"auto"}`,
			`{"model":"pinned","tool_choice":"auto",` +
				`"tools":[{"type":"function","function":{"parameters":` + schema + `}}]}`},
		{chat, `{"response_format":{"type":"json_schema","json_schema":{"schema":` + schema + `}}}`,
			`{"model":"pinned","response_format":{"type":"json_schema","json_schema":{"schema":` + schema + `}}}`},
		{chat, `{"messages":[{"content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}}]}]}`,
			`{"messages":[{"content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}}]}],` +
				`"model":"pinned"}`},
		{responses, `{"store":true,"input":[{"id":"msg_1","role":"user","content":"hi"},` +
			`{"type":"reasoning","id":"rs_1"},` +
			`{"type":"reasoning","id":"rs_2","encrypted_content":"sealed"}]}`,
			`{"input":[{"role":"user","content":"hi"},{"type":"reasoning","encrypted_content":"sealed"}],` +
				`"model":"pinned","store":false}`},
	} {
		g := newRig(t, answer(200, "application/json", "{}"))
		got := g.post(c.path, c.body)
		if g.requests() != c.want {
			t.Errorf("%s\nsent %s\nwant %s\nreply %s", c.body, g.requests(), c.want, got)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	g := newRig(t, answer(200, "application/json", "{}"))
	part := func(json string) string { return `{"messages":[{"content":[` + json + `]}]}` }
	for _, c := range []struct{ path, body, want string }{
		{"/v1/embeddings", `{}`, "404 false"},
		{chat + "/../../files", `{}`, "404 false"},
		{chat, `{"messages":`, "not valid JSON"},
		{chat, `[]`, "must be an object"},
		{chat, `"` + strings.Repeat("a", maxBody) + `"`, "413 false"},
		{chat, `{"stop":[` + strings.Repeat("0,", maxElements) + `0]}`, "stop is too long"},
		{chat, `{"models":["other"]}`, "models is refused"},
		{chat, `{"Model":"other"}`, "Model is refused"},
		{chat, `{"web_search_options":{}}`, "web_search_options is refused"},
		{chat, `{"user":{"a":1}}`, "user must be a string"},
		{chat, `{"n":128}`, "n must be one of"},
		{chat, `{"tools":[{"type":"web_search"}]}`, "tools[0] has the type"},
		{chat, `{"tools":[null]}`, "tools[0] must be an object"},
		{chat, `{"functions":[{"parameters":{"$ref":"http://localhost/s"}}]}`, "refers to a schema elsewhere"},
		{chat, part(`{"type":"image_url","image_url":{"url":"http://localhost/a.png"}}`),
			"messages[0].content[0].image_url.url must be a data: URL"},
		{chat, part(`{"type":"image_url","image_url":"http://localhost/a.png"}`), "must be a data: URL"},
		{chat, part(`{"type":"file","file":{"file_id":"f"}}`), "has stored"},
		{chat, part(`{"type":"video_url"}`), "has the type"},
		{responses, `{"previous_response_id":"r"}`, "has stored"},
		{responses, `{"background":true}`, "background must be"},
		{responses, `{"input":[{"type":"item_reference","id":"m"}]}`, "input[0] has the type"},
		{responses, `{"tools":[{"type":"mcp"}]}`, "tools[0] has the type"},
		{responses, `{"tool_choice":{"type":"file_search"}}`, "tool_choice has the type"},
		{responses, `{"input":[{"type":"function_call_output",` +
			`"output":[{"type":"input_file","file_url":"http://localhost"}]}]}`, "data: URL"},
	} {
		if got := g.post(c.path, c.body); !strings.Contains(got, c.want) || got[0] != '4' {
			t.Errorf("%.100s gave %s, want %s", c.body, got, c.want)
		}
	}
	g.spent = errors.New("token limit")
	if got := g.post(chat, "{}"); !strings.HasPrefix(got, `402 false {"error":{"message":"nestbox: token limit"`) {
		t.Errorf("a spent budget gave %s", got)
	}
	if g.requests() != "" {
		t.Errorf("the provider got %s", g.requests())
	}
}

func TestWhatComesBack(t *testing.T) {
	const (
		whole, sse = "application/json", "text/event-stream"
		delta      = `data: {"choices":[{"delta":{"content":"12345678"}}]}` + "\n\n"
		usage      = `data: {"choices":[],"usage":{"prompt_tokens":30,"completion_tokens":3}}` + "\n\n"
		done       = "data: [DONE]\n\n"
		completed  = `data: {"type":"response.completed",` +
			`"response":{"usage":{"input_tokens":5,"output_tokens":6}}}` + "\n\n"
		// estimated stands for any count that is marked so.
		estimated = -1
	)
	for _, c := range []struct {
		name, path, body string
		provider         http.HandlerFunc
		begins, ends     string
		tokens           int
	}{
		{"an unasked count is held back", chat, `{"stream":true}`, answer(200, sse, delta+usage+done),
			"200  " + delta + done, "", 33},
		{"an asked count", chat, `{"stream":true,"stream_options":{"include_usage":true}}`,
			answer(200, sse, delta+usage+done), "200  " + delta + usage + done, "", 33},
		{"an event of several lines", chat, `{"stream":true}`,
			answer(200, sse, strings.ReplaceAll(delta, ":[", ":\ndata: [")+usage+done), "200  " + delta + done, "", 33},
		{"a cut stream", chat, `{"stream":true}`, answer(200, sse, delta),
			"200  " + delta + `data: {"error":`, "cut", estimated},
		{"a whole reply", chat, `{}`, answer(200, whole, `{"choices": [{"message":{"content":"`+key+`"}}]}`),
			`200  {"choices":[{"message":{"content":"` + redact.Mark + `"}}]}`, "", estimated},
		{"named events", responses, `{"stream":true}`, answer(200, sse, completed),
			"200  event: response.completed\n", completed, 11},
		{"a rate limit", chat, `{}`, answer(429, whole, `{"error":{"message":"slow down `+key+`","code":"rate"}}`),
			`429 7 {"error":{"message":"slow down [key]"`, `"code":"rate"}}`, 0},
		{"a part of the key", chat, `{}`, answer(401, whole, `{"error":{"message":"bad key `+key[:14]+`***"}}`),
			"401 ", "", 0},
		{"a redirect", chat, `{}`, answer(307, whole, ""), "502 false", "", 0},
	} {
		g := newRig(t, c.provider)
		if got := g.post(c.path, c.body); !strings.HasPrefix(got, c.begins) || !strings.HasSuffix(got, c.ends) {
			t.Errorf("%s: got %q", c.name, got)
		}
		used := <-g.calls
		if used.Estimated && used.PromptTokens > 0 && used.CompletionTokens > 0 {
			used.TotalTokens = estimated
		}
		if used.TotalTokens != c.tokens || strings.Contains(g.requests(), "\n") {
			t.Errorf("%s: used %+v for %s", c.name, used, g.requests())
		}
	}
}

func TestAServerThatRefusesToCountIsAskedWithout(t *testing.T) {
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "stream_options") {
			answer(400, "application/json", `{"error":{"message":"unknown field stream_options"}}`)(w, r)
		} else {
			answer(200, "text/event-stream", "data: [DONE]\n\n")(w, r)
		}
	})
	if got := g.post(chat, `{"stream":true}`); got != "200  data: [DONE]\n\n" {
		t.Errorf("got %q", got)
	}
}

func TestAClientThatLeavesStopsTheCallAndPaysForThePrompt(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	g := newRig(t, func(_ http.ResponseWriter, r *http.Request) {
		leave()
		<-r.Context().Done()
	})
	body := strings.NewReader(`{"user":"` + strings.Repeat("word", 100) + `"}`)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, g.url+chat, body)
	if response, err := http.DefaultClient.Do(request); err == nil {
		_ = response.Body.Close()
	}
	if used := <-g.calls; used.PromptTokens < 100 {
		t.Errorf("used %+v", used)
	}
}
