package prompt

import (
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
	if _, err := ReadInput(endless{}); !errors.Is(err, errTooLong) {
		t.Errorf("an endless input gives %v", err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("y", len(p))), nil }

func TestBinaryInputIsRefused(t *testing.T) {
	for input, binary := range map[string]bool{
		"%PDF-1.7\n": true, "\x1f\x8b\x08\x00\x00\x00": true, "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00": true,
		"h\x00i\x00": true, "\xff\xfeh\x00i\x00": false, "caf\xe9": false, "./a\x00./b\x00": false, "\x1b[1mok": false,
	} {
		if _, err := ReadInput(strings.NewReader(input)); (err != nil) != binary {
			t.Errorf("%q gives %v", input, err)
		}
	}
}
