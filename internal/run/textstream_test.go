package run

import (
	"testing"

	"github.com/nestbox/nestbox/internal/base/redact"
)

func TestStreamedTextIsRedactedWhereverItIsCut(t *testing.T) {
	const whole = "the key is sk-secret, not sk-s"
	var got string
	start := func() *textStream {
		got = ""
		return &textStream{redactor: redact.New("sk-secret"), to: func(delta string) { got += delta }}
	}
	const want = "the key is [redacted], not sk-s"
	for cut := range len(whole) {
		stream := start()
		stream.add(whole[:cut])
		stream.add(whole[cut:])
		stream.end(whole)
		if got != want {
			t.Errorf("cut at %d: %q", cut, got)
		}
	}
	start().end(whole)
	if got != want {
		t.Errorf("a model that does not stream gave %q", got)
	}
	stream := start()
	stream.add("sk-secre")
	stream.restart()
	stream.add("again")
	stream.end("again")
	if got != "again" {
		t.Errorf("after a retry: %q", got)
	}
}
