// Package textfile reads text as people's editors save it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns the text of a UTF-8 or UTF-16 file, without a byte order mark and with "\n" for every line end.
// It refuses other encodings, whose meaning it would have to guess.
func Decode(data []byte) (string, error) {
	text := normalise(data)
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf("line %d is not UTF-8 or UTF-16 text; save the file as UTF-8", number)
		}
	}
	return text, nil
}

// Lenient is Decode for text that only a model reads: it replaces what it cannot decode.
func Lenient(data []byte) string {
	return strings.ReplaceAll(strings.ToValidUTF8(normalise(data), "\uFFFD"), "\x00", "\uFFFD")
}

// Plain removes what comes unseen with text pasted from a web page, or with joined files: no-break spaces become
// spaces, and characters of no width go.
func Plain(text string) string {
	return strings.NewReplacer("\u00A0", " ", "\u202F", " ", "\u3000", " ", "\u200B", "", "\u2060", "", "\uFEFF", "", "\x1A", "").Replace(text)
}

func normalise(data []byte) string {
	text := string(data)
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(text, "\uFEFF"))
}

// utf16Order goes by the byte order mark or, without one, by two ASCII characters at the start.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return binary.BigEndian
	case len(data) < 4 || len(data)%2 != 0:
		return nil
	case data[0] != 0 && data[1] == 0 && data[2] != 0 && data[3] == 0:
		return binary.LittleEndian
	case data[0] == 0 && data[1] != 0 && data[2] == 0 && data[3] != 0:
		return binary.BigEndian
	}
	return nil
}
