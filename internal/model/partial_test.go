package model

import (
	"slices"
	"strings"
	"testing"
)

func TestPartialObjectAgreesWithTheDecoder(t *testing.T) {
	for _, text := range []string{` {"a":{"b":["}","\"}","\\"]},"é":{}} {}`, `{"a"}`, `}{}`, `x{}`, `"{"{}`, `[{}]`} {
		var object partialObject
		for _, c := range text {
			if object.write(string(c)); object.complete() != isObject(object.String()) {
				t.Errorf("%q: complete is %v", object.String(), object.complete())
			}
		}
	}
}

func TestRepliesAtTheLimits(t *testing.T) {
	reply, err := ask(t, streaming(sse(strings.Replace(hello, "hello", strings.Repeat("x", maxReplyBytes), 1), done)))
	if err != nil || len(reply.Message.Text) != maxReplyBytes {
		t.Errorf("got %d bytes and %v", len(reply.Message.Text), err)
	}
	calls := slices.Repeat([]string{callPiece(0, "", "bash", `{"command":"ls"}`)}, maxCalls)
	if reply, err = ask(t, streaming(sse(append(calls, done)...))); err != nil || len(reply.Message.Calls) != maxCalls {
		t.Errorf("got %d calls and %v", len(reply.Message.Calls), err)
	}
}
