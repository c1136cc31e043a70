// Package textfile reads text as people's editors save it: UTF-8, or UTF-16 with a byte order mark, with any line ends.
package textfile

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's text, without a byte order mark and with "\n" for every line end. It refuses other
// encodings, whose meaning it would have to guess.
func Decode(data []byte) (string, error) {
	text := normalise(data)
	if err := checkNoNUL(text); err != nil {
		return "", err
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d is not UTF-8 or UTF-16 text; save the file as UTF-8", number)
		}
	}
	return text, nil
}

// DecodeLossy is Decode for a file of which only some lines matter: it replaces invalid bytes with U+FFFD. It still
// refuses NUL, since in UTF-16 without a byte order mark the caller would recognise none of its lines.
func DecodeLossy(data []byte) (string, error) {
	text := normalise(data)
	if err := checkNoNUL(text); err != nil {
		return "", err
	}
	return strings.ToValidUTF8(text, "\uFFFD"), nil
}

// Lenient is Decode for text that only a model reads: it replaces invalid bytes and NUL with U+FFFD.
func Lenient(data []byte) string {
	return strings.ReplaceAll(strings.ToValidUTF8(normalise(data), "\uFFFD"), "\x00", "\uFFFD")
}

// Plain removes the invisible characters that come with text pasted from a web page, or with concatenated files:
// no-break spaces become spaces, and zero-width characters are dropped.
func Plain(text string) string {
	return strings.NewReplacer(
		"\u00A0", " ", "\u202F", " ", "\u3000", " ",
		"\u200B", "", "\u2060", "", "\uFEFF", "", "\x1A", "",
	).Replace(text)
}

func normalise(data []byte) string {
	// There is no error: UTF-16 is decoded with U+FFFD for what is invalid, and anything else passes unchanged.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	// A file that two tools have converted may have two marks, or CR before each CRLF.
	text := strings.TrimLeft(string(decoded), "\uFEFF")
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
}

func checkNoNUL(text string) error {
	before, _, found := strings.Cut(text, "\x00")
	if !found {
		return nil
	}
	return fmt.Errorf("line %d has a NUL byte, as in binary data or in UTF-16 without a byte order mark; "+
		"save the file as UTF-8", strings.Count(before, "\n")+1)
}
