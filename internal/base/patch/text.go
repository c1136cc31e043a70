package patch

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\uFEFF"

// text is a file's lines, with all that it takes to write the same bytes again.
type text struct {
	encoding encoding.Encoding
	marked   bool
	lines    []line
	// defaultEnd is the line end where there is none to follow.
	defaultEnd string
}

// line has no end only if it is the last.
type line struct{ text, end string }

func decode(data []byte) (text, error) {
	t := text{encoding: encoding.Nop, defaultEnd: "\n"}
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) {
		t.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	} else if bytes.HasPrefix(data, []byte{0xFE, 0xFF}) {
		t.encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	// Neither direction fails: what is invalid is replaced, which the comparison finds.
	rest, _ := t.encoding.NewDecoder().String(string(data))
	if again, _ := t.encoding.NewEncoder().String(rest); again != string(data) || strings.Contains(rest, "\x00") {
		return t, errors.New("it is a binary file, which cannot be patched")
	}
	rest, t.marked = strings.CutPrefix(rest, byteOrderMark)
	separator := lineSeparator(rest)
	for whole := range strings.SplitAfterSeq(rest, separator) {
		content, ended := strings.CutSuffix(whole, separator)
		if ended {
			content = strings.TrimSuffix(content, "\r")
		}
		if whole != "" {
			t.lines = append(t.lines, line{content, whole[len(content):]})
		}
	}
	return t, nil
}

// lineSeparator takes CR for a line end only in a text without LF. In any other it may be part of a line.
func lineSeparator(text string) string {
	if strings.Contains(text, "\n") {
		return "\n"
	}
	return "\r"
}

// encode returns a file of those lines, in the encoding of t.
func (t text) encode(lines []line) []byte {
	var out strings.Builder
	for _, l := range lines {
		out.WriteString(l.text)
		out.WriteString(l.end)
	}
	content := out.String()
	if t.marked {
		content = byteOrderMark + strings.TrimPrefix(content, byteOrderMark)
	}
	content, _ = t.encoding.NewEncoder().String(content)
	return []byte(content)
}

// endNear returns the line end for a line that goes in before the line of that index.
func (t text) endNear(index int) string {
	if len(t.lines) == 0 {
		return t.defaultEnd
	}
	return cmp.Or(t.lines[max(index-1, 0)].end, t.lines[max(index-2, 0)].end, t.defaultEnd)
}

// unended reports whether the last line lacks its end.
func (t text) unended() bool { return len(t.lines) > 0 && t.lines[len(t.lines)-1].end == "" }
