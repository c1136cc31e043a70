package textfile

import (
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":                   "ab\né\n",
		"mark and CRLF":           "\uFEFFab\r\né\r\n",
		"CR":                      "ab\ré\r",
		"UTF-16LE":                "\xff\xfea\x00b\x00\r\x00\n\x00\xe9\x00\n\x00",
		"UTF-16BE":                "\xfe\xff\x00a\x00b\x00\n\x00\xe9\x00\n",
		"UTF-16LE without a mark": "a\x00b\x00\n\x00\xe9\x00\n\x00",
	} {
		if got, err := Decode([]byte(data)); got != "ab\né\n" || err != nil {
			t.Errorf("%s gives %q, %v", name, got, err)
		}
	}
}

func TestOtherEncodings(t *testing.T) {
	latin1 := []byte("one\ncaf\xe9\n")
	if _, err := Decode(latin1); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("Decode gives %v, want an error that names line 2", err)
	}
	if got := Lenient(latin1); got != "one\ncaf\uFFFD\n" {
		t.Errorf("Lenient gives %q", got)
	}
}
