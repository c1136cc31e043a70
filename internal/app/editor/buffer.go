package editor

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// longestCharacter is more bytes than a character with its combining marks has.
const longestCharacter = 256

// buffer is a text with a cursor, which is an offset in bytes.
type buffer struct {
	text string
	at   int
}

// replace puts text in place of a range, and the cursor after it.
func (b *buffer) replace(from, to int, text string) {
	b.text, b.at = b.text[:from]+text+b.text[to:], from+len(text)
}

func (b buffer) lineStart() int { return strings.LastIndexByte(b.text[:b.at], '\n') + 1 }

func (b buffer) lineEnd() int {
	if n := strings.IndexByte(b.text[b.at:], '\n'); n >= 0 {
		return b.at + n
	}
	return len(b.text)
}

// left returns the start of the character before the cursor.
func (b buffer) left() int {
	from, size := runeStart(b.text, b.at-longestCharacter), 0
	for characters := graphemes.FromString(b.text[from:b.at]); characters.Next(); {
		size = len(characters.Value())
	}
	return b.at - size
}

// right returns the end of the character after the cursor.
func (b buffer) right() int {
	return b.at + len(graphemes.FromString(b.text[b.at:]).First())
}

// wordLeft returns the start of the word before the cursor.
func (b buffer) wordLeft(inWord func(rune) bool) int {
	before := strings.TrimRightFunc(b.text[:b.at], func(r rune) bool { return !inWord(r) })
	return len(strings.TrimRightFunc(before, inWord))
}

// wordRight returns the end of the word after the cursor.
func (b buffer) wordRight() int {
	after := strings.TrimLeftFunc(b.text[b.at:], func(r rune) bool { return !alphanumeric(r) })
	return len(b.text) - len(strings.TrimLeftFunc(after, alphanumeric))
}

func alphanumeric(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }

func notSpace(r rune) bool { return !unicode.IsSpace(r) }

// runeStart returns the nearest offset in text, at or before at, that does not split a rune.
func runeStart(text string, at int) int {
	at = min(max(at, 0), len(text))
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
