package plaintext

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// convert writes the input in pieces of that size.
func convert(t *testing.T, input string, size int) (text string, overwritten int) {
	t.Helper()
	var out strings.Builder
	w := NewWriter(&out)
	for piece := range slices.Chunk([]byte(input), size) {
		if n, err := w.Write(piece); n != len(piece) || err != nil {
			t.Fatalf("Write = %d, %v", n, err)
		}
		if len(w.held) >= 2*window || len(w.below) > maxRows {
			t.Fatalf("it holds %d bytes and %d rows", len(w.held), len(w.below))
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String(), w.Overwritten()
}

func TestWhatStaysOnTheScreen(t *testing.T) {
	long := strings.Repeat("x", 5*window)
	for _, c := range []struct {
		name, input, want string
		overwritten       int
	}{
		{"plain text", "a\tb\n\né \xff\x00\f", "a\tb\n\né \xff\x00\f", 0},
		{"CRLF", "a\r\n\r\nb\r\r\n", "a\r\n\r\nb\r\n", 0},
		{"a long line", long + "\n" + long, long + "\n" + long, 0},
		{"colours", "\x1b[1;38;5;196mFAIL\x1b[0m\x1b(B x\x1b[m\x1b[K\n", "FAIL x\n", 0},
		{"a link and a title", "\x1b]8;;file:///a\x1b\\a\x1b]8;;\x1b\\ \x1b]0;title\ab", "a b", 0},
		{"modes", "\x1b[?25l\x1b7a\x1b8\x1b[?25h", "a", 0},
		{"a cleared screen", "a\n\x1b[H\x1b[2Jb\n", "a\nb\n", 0},
		{"unfinished sequences", "a\x1b]never\nb\x1b[1\nc\x1bé\x1b", "a\nb\ncé", 0},
		{"frames", "go\n" + strings.Repeat("\r 42% [====>   ]", 6000) + "\r100%\ndone", "go\n100%\ndone", 6000},
		{"the last frame", "1%\r2%\r", "2%", 1},
		{"a frame that is wiped", "1%\r  \rerror\n", "error\n", 1},
		{"an erased line", "1%\r\x1b[K2%\x1b[2K\x1b[1Gok\n", "ok\n", 2},
		{"the first column", "1%\x1b[0G2%\x1b[1000D3%", "3%", 2},
		{"a spinner", "wait ⠋\b⠙\b⠹\bdone", "wait done", 0},
		{"overstrike", "a\n_\bbo\bo", "a\nbo", 1},
		{"redrawn lines", "top\na 1\nb 1\n\x1b[2Aa 2\nb 2\n\x1b[2Fa 3\nb 3\nend", "top\na 3\nb 3\nend", 4},
		{"one line of several", "a 1\nb 1\n\x1b[2A\x1b[2K\ra 2\r\x1b[2Bend\n", "a 2\nb 1\nend\n", 1},
		{"erased lines", "top\na\nb\x1b[2K\x1b[1A\x1b[2K\x1b[Gend\n", "top\nend\n", 2},
		{"an erased rest", "top\na\nb\x1b[1A\x1b[Jend", "top\nend", 2},
		{"above the top", "a\nb\x1b[9A", "a\nb", 0},
	} {
		for _, size := range []int{1, 3, 1 << 20} {
			if got, overwritten := convert(t, c.input, size); got != c.want || overwritten != c.overwritten {
				t.Errorf("%s in pieces of %d: got %.80q and %d, want %.80q and %d",
					c.name, size, got, overwritten, c.want, c.overwritten)
			}
		}
	}
}

func TestWhereTheStreamIsCutMakesNoDifference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{
		"text", "é", "\n", "\n", "\r", "\b", "\x1b", "\x1b[", "\x1b]", "\a", "\x1b[3A", "\x1b[B", "\x1b[2K", "\x1b[J",
		strings.Repeat("line\n", 4000),
	}
	for range 100 {
		var input string
		for range 60 {
			input += parts[random.IntN(len(parts))]
		}
		whole, _ := convert(t, input, len(input))
		if cut, _ := convert(t, input, 1+random.IntN(500)); cut != whole || strings.ContainsAny(whole, "\x1b\b") {
			t.Fatalf("%q gives %q whole and %q in pieces", input, whole, cut)
		}
	}
}

func BenchmarkShortLines(b *testing.B) {
	chunk, w := []byte(strings.Repeat("y\n", 32<<10)), NewWriter(io.Discard)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		_, _ = w.Write(chunk)
	}
}
