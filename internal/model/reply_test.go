package model

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
)

func callPiece(index int, id, name, arguments string) string {
	return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":%d,"id":%q,"function":{"name":%q,"arguments":%q}}]}}]}`,
		index, id, name, arguments)
}

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func TestCallsAreAssembled(t *testing.T) {
	const x, y = `{"x":1}`, `{"y":2}`
	for name, events := range map[string][]string{
		"interleaved":       {callPiece(0, "a", "t", x[:3]), callPiece(1, "b", "t", y[:3]), callPiece(0, "", "", x[3:]), callPiece(1, "", "", y[3:])},
		"counted from one":  {callPiece(1, "a", "t", x), callPiece(2, "b", "t", y)},
		"one index":         {callPiece(0, "a", "t", x), callPiece(0, "b", "t", ""), callPiece(0, "", "", y)},
		"no ids":            {callPiece(0, "", "t", x), callPiece(0, "", "t", y)},
		"no ids, in pieces": {callPiece(0, "", "t", ""), callPiece(0, "", "", x), callPiece(0, "", "t", ""), callPiece(0, "", "", y)},
		"by id alone":       {callPiece(0, "a", "t", x[:3]), callPiece(0, "b", "t", y), callPiece(0, "a", "", x[3:])},
		"one id":            {callPiece(0, "a", "t", x), callPiece(1, "a", "t", y)},
		"repeated names":    {callPiece(0, "a", "t", x[:3]), callPiece(0, "a", "t", x[3:]), callPiece(0, "a", "t", ""), callPiece(1, "b", "t", y)},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := ask(t, streaming(sse(append(events, finish("stop"), done)...)))
			calls := reply.Message.Calls
			if err != nil || len(calls) != 2 {
				t.Fatalf("got %+v, %v", calls, err)
			}
			want := []agent.Call{{ID: calls[0].ID, Name: "t", Arguments: x}, {ID: calls[1].ID, Name: "t", Arguments: y}}
			if !reflect.DeepEqual(calls, want) || calls[0].ID == calls[1].ID || calls[0].ID == "" || calls[1].ID == "" {
				t.Errorf("got %+v", calls)
			}
		})
	}
}

func TestCallIDsAreUniqueInTheHistory(t *testing.T) {
	client := connect(t, serve(t, streaming(sse(callPiece(0, "call00003", "t", "{}"), done))), "")
	req := question()
	var ids []string
	for range 5 {
		reply, err := client.Complete(t.Context(), req)
		if err != nil {
			t.Fatal(err)
		}
		id := reply.Message.Calls[0].ID
		if slices.Contains(ids, id) {
			t.Errorf("%s is already in %q", id, ids)
		}
		ids = append(ids, id)
		req.Messages = append(req.Messages, reply.Message)
	}
	if ids[0] != "call00003" {
		t.Errorf("the server's own id became %s", ids[0])
	}
}

func TestWholeReplies(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"no finish reason": streaming(sse(hello, done)),
		"no end marker":    streaming(sse(hello, finish("stop"))),
		"no last newline":  streaming(sse(hello) + "data:" + done),
		"comments":         streaming(strings.Repeat(": wait\r\n\r\n", 1000) + sse(hello, done)),
		"null error":       streaming(sse(`{"error":null,`+hello[1:], done)),
		"not streamed":     respond(200, "application/json; charset=utf-8", "{\n\"choices\":[{\"message\":{\"content\":\"hello\"}}]\n}"),
	} {
		if reply, err := ask(t, handler); err != nil || reply.Message.Text != "hello" || reply.Cut {
			t.Errorf("%s: got %+v, %v", name, reply, err)
		}
	}
}

func TestLengthLimitCutsTheReply(t *testing.T) {
	reply, err := ask(t, streaming(sse(callPiece(0, "a", "t", `{"x`), finish("length"), finish(""), done)))
	if err != nil || !reply.Cut {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestBreakAtAnyByteYieldsNoCall(t *testing.T) {
	last := finish("tool_calls")
	stream := sse(callPiece(0, "a", "t", `{"x":`), callPiece(0, "", "", `1}`), last)
	for n := range strings.Index(stream, last) + len(last) {
		reply, err := ask(t, streaming(stream[:n]))
		wantError(t, err, "broke off")
		if len(reply.Message.Calls) > 0 {
			t.Fatalf("after %d bytes: got %+v", n, reply.Message.Calls)
		}
	}
}

func TestBadReplies(t *testing.T) {
	megabyte := strings.Replace(hello, "hello", strings.Repeat("x", 1<<20), 1)
	var manyCalls []string
	for i := range maxCalls + 1 {
		manyCalls = append(manyCalls, callPiece(i, "", "", ""))
	}
	tests := []struct {
		name    string
		handler http.HandlerFunc
		want    string
	}{
		{"error event", streaming(sse(hello, `{"error":{"message":"overloaded `+testKey+`"}}`, done)), ": overloaded [key]"},
		{"error as a string", streaming(sse(`{"error":"overloaded"}`)), ": overloaded"},
		{"error with status 200", respond(200, "application/json", `{"error":{"message":"overloaded"}}`), ": overloaded"},
		{"filtered", streaming(sse(callPiece(0, "a", "t", "{}"), finish("content_filter"), done)), "content filter"},
		{"empty", streaming(sse(done)), "no reply"},
		{"not JSON", streaming(sse("oops")), "cannot be read"},
		{"web page", respond(200, "text/html", "<html>"), "--base-url"},
		{"long text", streaming(sse(slices.Repeat([]string{megabyte}, 5)...)), "too large: the limit is 4 MiB"},
		{"long line", streaming(strings.Repeat("x", maxEventBytes+1)), "too large"},
		{"many calls", streaming(sse(manyCalls...)), "too many calls: the limit is 1024"},
		{"dropped connection", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "1000")
			streaming(sse(hello))(w, r)
		}, "broke off"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			reply, err := ask(t, tt.handler)
			wantError(t, err, tt.want)
			if !reflect.DeepEqual(reply.Message, agent.Message{}) {
				t.Error("a message came with the error")
			}
		})
	}
}

func TestUsage(t *testing.T) {
	usage := func(prompt, completion, total int) string {
		return fmt.Sprintf(`{"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`, prompt, completion, total)
	}
	estimate := agent.Usage{PromptTokens: 9, CompletionTokens: 2, TotalTokens: 11, Estimated: true}
	tests := []struct {
		name   string
		events []string
		want   agent.Usage
	}{
		{"repeated", []string{usage(10, 1, 11), hello, usage(10, 5, 15), done}, agent.Usage{PromptTokens: 10, CompletionTokens: 5, TotalTokens: 15}},
		{"no total", []string{hello, usage(10, 5, 0), done}, agent.Usage{PromptTokens: 10, CompletionTokens: 5, TotalTokens: 15}},
		{"reasoning in the total", []string{hello, usage(10, 5, 40), done}, agent.Usage{PromptTokens: 10, CompletionTokens: 30, TotalTokens: 40}},
		{
			"cached",
			[]string{hello, `{"usage":{"prompt_tokens":10,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":8}}}`, done},
			agent.Usage{PromptTokens: 10, CachedTokens: 8, CompletionTokens: 1, TotalTokens: 11},
		},
		{"absent", []string{hello, done}, estimate},
		{"zero", []string{hello, usage(0, 0, 0), done}, estimate},
		{"negative", []string{hello, usage(-5, -5, -10), done}, estimate},
		{"broken stream", []string{hello}, estimate},
	}
	for _, tt := range tests {
		if reply, err := ask(t, streaming(sse(tt.events...))); reply.Usage != tt.want {
			t.Errorf("%s: got %+v (%v); want %+v", tt.name, reply.Usage, err, tt.want)
		}
	}
}

func TestNoCutCallIsRunnable(t *testing.T) {
	whole, half := callPiece(0, "a", "t", `{"x":1}`), callPiece(0, "a", "t", `{"x":`)
	for name, events := range map[string][]string{
		"end marker alone":        {half, done},
		"more after the finish":   {finish("stop"), whole},
		"stop after length":       {whole, finish("length"), finish("stop"), done},
		"unknown reason":          {whole, finish("preempted"), done},
		"aborted":                 {whole, finish("abort"), done},
		"limit reached in secret": {whole, finish("tool_calls"), `{"usage":{"completion_tokens":8000}}`, done},
		"not the last call":       {half, callPiece(1, "b", "t", "{}"), finish("length"), done},
		"closed by the server":    {half, callPiece(1, "b", "t", "{}"), callPiece(0, "", "", "1}"), finish("length"), done},
	} {
		if reply, err := ask(t, streaming(sse(events...))); err == nil && (!reply.Cut || len(reply.Message.Calls) != 1) {
			t.Errorf("%s: got %+v", name, reply)
		}
	}
}

func TestThinkTags(t *testing.T) {
	for text, want := range map[string][2]string{
		"\n<think>é b</think>\n\nc": {"c", "é b"},
		"<think>never closed":       {"", "never closed"},
		"a\n</think>\n\nb":          {"b", "a"},
		"use <think>a</think>":      {"use <think>a</think>", ""},
		"```\n</think>\n```":        {"```\n</think>\n```", ""},
		" <thi":                     {" <thi", ""},
	} {
		for split := range len(text) {
			var a answer
			a.write(text[:split])
			a.write(text[split:])
			if got, thinking := a.close(true); [2]string{got, thinking} != want {
				t.Errorf("%q split at %d: got %q and %q", text, split, got, thinking)
			}
		}
	}
}
