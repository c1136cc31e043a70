package tui

import (
	"strings"
	"testing"
)

func TestStreamJoinsWhatWritesSplit(t *testing.T) {
	const output = "日志\r\n\x1b[2J\rend"
	for terminal, want := range map[bool]string{false: output, true: "日志\n" + `\x1b[2J\x0dend` + "\n"} {
		var got strings.Builder
		stream := &Stream{w: &got, terminal: terminal}
		for _, b := range []byte(output) {
			if _, err := stream.Write([]byte{b}); err != nil {
				t.Fatal(err)
			}
		}
		stream.EndLine()
		if got.String() != want {
			t.Errorf("got %q, want %q", got.String(), want)
		}
	}
}
