package truncate

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestKeepsBothEndsHoweverTheStreamIsCut(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("a\né中😀")), 0, 60, -1), 0, 12)
	for seed := range 500 {
		chunks := pieces.Example(seed)
		text := strings.Join(chunks, "")
		b := New(10)
		for rest, size := text, seed%97+1; rest != ""; rest = rest[min(size, len(rest)):] {
			_, _ = b.Write([]byte(rest[:min(size, len(rest))]))
		}
		want := text
		if runes := []rune(text); len(runes) > 10 {
			middle := string(runes[5 : len(runes)-5])
			want = fmt.Sprintf("%s\n[... %d bytes dropped ...]\n%s",
				string(runes[:5]), len(middle), string(runes[len(runes)-5:]))
		}
		if got := b.String(); got != want {
			t.Fatalf("seed %d: got %q, want %q", seed, got, want)
		}
	}
}

func TestReplacesInvalidText(t *testing.T) {
	b := New(10)
	_, _ = b.Write([]byte("a\xffb\x00c"))
	if got := b.String(); got != "a\uFFFDb\uFFFDc" {
		t.Errorf("got %q", got)
	}
}
