package textfile

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
)

func TestReadLine(t *testing.T) {
	const limit = 1 << 20
	full := strings.Repeat("x", limit)
	lines := bufio.NewReader(strings.NewReader("a\n" + full + "\n" + full))
	for i, want := range []string{"a\n", full + "\n", full} {
		if line, err := ReadLine(lines, limit); string(line) != want || errors.Is(err, io.EOF) != (i == 2) {
			t.Errorf("line %d has %d bytes and the error %v, want %d bytes", i+1, len(line), err, len(want))
		}
	}
	endless, err := os.Open("/dev/zero")
	if err != nil {
		t.Fatal(err)
	}
	defer endless.Close()
	for _, source := range []io.Reader{strings.NewReader(full + "x"), strings.NewReader(full + "x\n"), endless} {
		_, err := ReadLine(bufio.NewReader(source), limit)
		if !errors.Is(err, ErrLongLine) || !strings.Contains(err.Error(), "1 MiB") {
			t.Errorf("got %v, want the limit", err)
		}
	}
}
