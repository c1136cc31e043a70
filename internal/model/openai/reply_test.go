package openai

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func TestCallsAreAssembled(t *testing.T) {
	const x, y = `{"x":1}`, `{"y":2}`
	for name, events := range map[string][]string{
		"interleaved": {CallPiece(0, "a", "t", x[:3]), CallPiece(1, "b", "t", y[:3]),
			CallPiece(0, "", "", x[3:]), CallPiece(1, "", "", y[3:])},
		"counted from one": {CallPiece(1, "a", "t", x), CallPiece(2, "b", "t", y)},
		"one index":        {CallPiece(0, "a", "t", x), CallPiece(0, "b", "t", ""), CallPiece(0, "", "", y)},
		"no ids":           {CallPiece(0, "", "t", x), CallPiece(0, "", "t", y)},
		"no ids, in pieces": {CallPiece(0, "", "t", ""), CallPiece(0, "", "", x),
			CallPiece(0, "", "t", ""), CallPiece(0, "", "", y)},
		"by id alone": {CallPiece(0, "a", "t", x[:3]), CallPiece(0, "b", "t", y), CallPiece(0, "a", "", x[3:])},
		"one id":      {CallPiece(0, "a", "t", x), CallPiece(1, "a", "t", y)},
		"repeated names": {CallPiece(0, "a", "t", x[:3]), CallPiece(0, "a", "t", x[3:]),
			CallPiece(0, "a", "t", ""), CallPiece(1, "b", "t", y)},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := dial.Ask(t, Streaming(SSE(append(events, Finish("stop"), Done)...)))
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
	client := dial.Connect(t, Serve(t, Streaming(SSE(CallPiece(0, "call00003", "t", "{}"), Done))), "")
	req := Question()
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
		"no finish reason":   Streaming(SSE(Hello, Done)),
		"no end marker":      Streaming(SSE(Hello, Finish("stop"))),
		"no last newline":    Streaming(SSE(Hello) + "data:" + Done),
		"comments":           Streaming(strings.Repeat(": wait\r\n\r\n", 1000) + SSE(Hello, Done)),
		"several data lines": Streaming(SSE(strings.ReplaceAll(Hello, ":{", ":\ndata: {"), Done)),
		"CR line ends":       Streaming(strings.ReplaceAll(SSE(Hello, Done), "\n", "\r")),
		"null error":         Streaming(SSE(`{"error":null,`+Hello[1:], Done)),
		"not streamed": Respond(200, "application/json; charset=utf-8",
			"{\n\"choices\":[{\"message\":{\"content\":\"hello\"}}]\n}"),
	} {
		if reply, err := dial.Ask(t, handler); err != nil || reply.Message.Text != "hello" || reply.Cut {
			t.Errorf("%s: got %+v, %v", name, reply, err)
		}
	}
}

func TestLengthLimitCutsTheReply(t *testing.T) {
	reply, err := dial.Ask(t, Streaming(SSE(CallPiece(0, "a", "t", `{"x`), Finish("length"), Finish(""), Done)))
	if err != nil || !reply.Cut {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestBreakAtAnyByteYieldsNoCall(t *testing.T) {
	last := Finish("tool_calls")
	stream := SSE(CallPiece(0, "a", "t", `{"x":`), CallPiece(0, "", "", `1}`), last)
	for n := range strings.Index(stream, last) + len(last) {
		reply, err := dial.Ask(t, Streaming(stream[:n]))
		WantError(t, err, "broke off")
		if len(reply.Message.Calls) > 0 {
			t.Fatalf("after %d bytes: got %+v", n, reply.Message.Calls)
		}
	}
}

func TestNoCutCallIsRunnable(t *testing.T) {
	whole, half := CallPiece(0, "a", "t", `{"x":1}`), CallPiece(0, "a", "t", `{"x":`)
	for name, events := range map[string][]string{
		"end marker alone":        {half, Done},
		"more after the finish":   {Finish("stop"), whole},
		"stop after length":       {whole, Finish("length"), Finish("stop"), Done},
		"unknown reason":          {whole, Finish("preempted"), Done},
		"aborted":                 {whole, Finish("abort"), Done},
		"limit reached in secret": {whole, Finish("tool_calls"), `{"usage":{"completion_tokens":8000}}`, Done},
		"not the last call":       {half, CallPiece(1, "b", "t", "{}"), Finish("length"), Done},
		"closed by the server": {half, CallPiece(1, "b", "t", "{}"), CallPiece(0, "", "", "1}"),
			Finish("length"), Done},
	} {
		reply, err := dial.Ask(t, Streaming(SSE(events...)))
		if err == nil && (!reply.Cut || len(reply.Message.Calls) != 1) {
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
