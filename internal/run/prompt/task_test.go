package prompt

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
)

func TestJoin(t *testing.T) {
	for _, c := range []struct{ words, input, want string }{
		{"words", "", "words"},
		{" ", "input\n", "input"},
		{"words", "a\r\nb\r\n\r\n", "words\n\na\nb"},
		{"w\xff", "i\x00\xff", "w\uFFFD\n\ni\uFFFD\uFFFD"},
	} {
		if got, err := JoinTask(c.words, []byte(c.input)); got != c.want || err != nil {
			t.Errorf("JoinTask(%q, %q) = %q, %v; want %q", c.words, c.input, got, err, c.want)
		}
	}
	if _, err := JoinTask(" ", []byte("\n\t\n")); err == nil {
		t.Error("a blank task is accepted")
	}
}

func TestTooLong(t *testing.T) {
	if _, err := JoinTask("words", []byte(strings.Repeat("a", MaxTask))); !errors.Is(err, errTooLong) {
		t.Errorf("words and input over the limit give %v", err)
	}
	if _, err := ReadInput(rand.Reader); !errors.Is(err, errTooLong) {
		t.Errorf("an endless input gives %v", err)
	}
}
