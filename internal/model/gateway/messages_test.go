package gateway

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
)

func namedEvent(name, rest string) string {
	return "event: " + name + "\ndata: {\"type\":\"" + name + `"` + rest + "}\n\n"
}

func TestMessagesComeBackAsTheyWereSent(t *testing.T) {
	const sse = "text/event-stream"
	start := namedEvent("ping", "") +
		namedEvent("message_start", `,"message":{"usage":{"input_tokens":10,"cache_read_input_tokens":20}}`) +
		namedEvent("content_block_start", `,"index":0,"content_block":{"type":"text"}`) +
		namedEvent("ping", "") + namedEvent("new_kind", `,"a":"<b>"`) +
		namedEvent("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"12345678"}`)
	end := func(usage string) string {
		return namedEvent("message_delta", `,"delta":{"stop_reason":"end_turn"},"usage":{`+usage+`}`) +
			namedEvent("message_stop", "")
	}
	const overflow = `{"type":"error", "error":{"type":"invalid_request_error",` +
		`"message":"prompt is too long: 3 tokens > 2 maximum"},"request_id":"req_1"}`
	for _, c := range []struct {
		name, kind, body string
		status, tokens   int
	}{
		{"a stream", sse, start + end(`"output_tokens":3`), 200, 33},
		{"a compaction", sse, start + end(`"output_tokens":3,"iterations":[{"type":"message","output_tokens":3},`+
			`{"type":"compaction","input_tokens":100,"output_tokens":7}]`), 200, 140},
		{"an error in a stream", sse, start + namedEvent("error", `,"error":{"type":"overloaded_error"}`), 200, 48},
		{"an error", "application/json", overflow, 400, 0},
		{"a wrong key", "application/json", `{"type":"error","error":{"message":"invalid x-api-key"}}`, 401, 0},
	} {
		g := newRig(t, answer(c.status, c.kind, c.body))
		_, got, _ := strings.Cut(g.post(messages, `{"stream":true}`)[len("200 "):], " ")
		if used := <-g.calls; got != c.body || used.TotalTokens != c.tokens {
			t.Errorf("%s: used %+v, and got\n%s", c.name, used, got)
		}
	}
	g := newRig(t, answer(200, sse, start))
	if got := g.post(messages, `{"stream":true}`); !strings.HasSuffix(got, "cut") ||
		!strings.Contains(got, "event: error\n"+`data: {"type":"error","error":{"message":"nestbox: `) {
		t.Errorf("a cut stream gave %s", got)
	}
}

func TestAPingArrivesWhileTheModelIsSilent(t *testing.T) {
	ping := namedEvent("ping", "")
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		answer(200, "text/event-stream", ping)(w, r)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.url+messages, strings.NewReader("{}"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	got := make([]byte, len(ping))
	_, err = io.ReadFull(response.Body, got)
	if string(got) != ping {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestCountingIsFree(t *testing.T) {
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		answer(200, "application/json", `{"input_tokens":12,"path":"`+r.URL.Path+`"}`)(w, r)
	})
	got := g.post(messages+"/count_tokens", `{"messages":[{"role":"user","content":"hi"}]}`)
	want := `200  {"input_tokens":12,"path":"/v1/messages/count_tokens"}` + "\n"
	if used := <-g.calls; got != want || used != (agent.Usage{}) {
		t.Errorf("used %+v, and got %s", used, got)
	}
}

func TestCodexGetsTheOneStatusThatItDoesNotRetry(t *testing.T) {
	g := newRig(t, nil)
	g.spent = errors.New("token limit")
	if got := g.post(responses, "{}", "Originator", "codex_exec"); !strings.HasPrefix(got, "400 false") ||
		!strings.Contains(got, "token limit") {
		t.Errorf("got %s", got)
	}
}
