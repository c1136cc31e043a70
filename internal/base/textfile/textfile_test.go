package textfile

import (
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":         "ab\né\n",
		"mark and CRLF": "\uFEFFab\r\né\r\n",
		"CR":            "ab\ré\r",
		"UTF-16LE":      "\xff\xfea\x00b\x00\r\x00\n\x00\xe9\x00\n\x00",
		"UTF-16BE":      "\xfe\xff\x00a\x00b\x00\n\x00\xe9\x00\n",
		"two marks":     "\uFEFF\uFEFFab\né\n",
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
	if got, err := DecodeLossy(latin1); got != "one\ncaf\uFFFD\n" || err != nil {
		t.Errorf("DecodeLossy gives %q, %v", got, err)
	}
	if _, err := Decode(append([]byte("\uFEFF"), latin1...)); err == nil {
		t.Error("Decode accepts invalid bytes after a UTF-8 mark")
	}
	if got := Lenient(latin1); got != "one\ncaf\uFFFD\n" {
		t.Errorf("Lenient gives %q", got)
	}
}

func TestWideTextWithoutAUTF16MarkIsRefused(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-16LE":           "a\x00b\x00\n\x00",
		"UTF-16BE":           "\x00a\x00b\x00\n",
		"UTF-16LE, no ASCII": "\xe5\x65\x2c\x67\n\x00",
		"UTF-32LE":           "\xff\xfe\x00\x00a\x00\x00\x00",
	} {
		for _, decode := range []func([]byte) (string, error){Decode, DecodeLossy} {
			_, err := decode([]byte(data))
			if err == nil || !strings.Contains(err.Error(), "without a byte order mark; save the file as UTF-8") {
				t.Errorf("%s gives %v", name, err)
			}
		}
	}
}

func TestShortFiles(t *testing.T) {
	for data, want := range map[string]string{"": "", "a": "a", "ab": "ab", "\uFEFF": "", "\xff\xfe": ""} {
		if got, err := Decode([]byte(data)); got != want || err != nil {
			t.Errorf("%q gives %q, %v", data, got, err)
		}
	}
}
