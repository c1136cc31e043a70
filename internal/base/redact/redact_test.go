package redact

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAStreamIsRedactedWhereverItIsCut(t *testing.T) {
	secrets := []string{"abab", "ababc", "ca\"b"}
	r := New(secrets...)
	chunks := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune(`aabbc"`)), 0, 5, -1), 0, 30)
	for seed := range 2000 {
		var out strings.Builder
		w, pieces := r.Writer(&out), chunks.Example(seed)
		for _, piece := range pieces {
			_, _ = w.Write([]byte(piece))
		}
		_ = w.Flush()
		text := strings.Join(pieces, "")
		want := strings.NewReplacer("ababc", Mark, "abab", Mark, `ca"b`, Mark).Replace(text)
		if out.String() != want || r.String(text) != want {
			t.Fatalf("%q gave %q as a stream and %q whole, want %q", pieces, out.String(), r.String(text), want)
		}
	}
}

func TestJSONKeepsItsShape(t *testing.T) {
	r := New("text", "name\"1\n", "1234")
	in := `{"text":"a text","n":12345,"list":["\name\\","name\"1","{\"command\":\"name\\\"1\"}"]}`
	want := `{"text":"a [redacted]","n":12345,"list":["\name\\","[redacted]","{\"command\":\"[redacted]\"}"]}`
	if got := r.JSON([]byte(in)); string(got) != want || !json.Valid(got) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestNoSecretsChangeNothing(t *testing.T) {
	var out strings.Builder
	r := New("", " ")
	_, _ = r.Writer(&out).Write([]byte("a b"))
	if out.String() != "a b" || r.String("a b") != "a b" || string(r.JSON([]byte(`"a b"`))) != `"a b"` {
		t.Error("text was changed")
	}
}
