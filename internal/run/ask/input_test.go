package ask

import (
	"io"
	"strings"
	"testing"
)

func TestInput(t *testing.T) {
	for limit, whole := range map[int64]bool{6: true, 5: false} {
		in, err := NewInput(strings.NewReader("abcdef"), limit)
		must(t, err)
		_, err = in.Reader().Read(make([]byte, 2))
		must(t, err)
		if got, err := io.ReadAll(in.Reader()); err != nil || string(got) != "abcdef" || in.Whole() != whole {
			t.Errorf("limit %d: got %q, %v, whole %v", limit, got, err, in.Whole())
		}
		if _, err := io.ReadAll(in.Reader()); (err == nil) != whole {
			t.Errorf("limit %d: the third reader got %v", limit, err)
		}
		in.Close()
	}
}
