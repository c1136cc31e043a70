package openai

import (
	"strings"
	"unicode"

	"github.com/nestbox/nestbox/internal/model/history"
)

// partialObject is a JSON object that arrives in pieces. It follows braces and quotes as they come, so that asking
// after each piece whether it is complete does not read it again each time.
type partialObject struct {
	text              strings.Builder
	depth             int
	inString, escaped bool
	// closed is set once the first brace has its match. overrun is set if more than white space follows that.
	closed, overrun bool
}

func (o *partialObject) String() string { return o.text.String() }
func (o *partialObject) Len() int       { return o.text.Len() }

func (o *partialObject) write(piece string) {
	o.text.WriteString(piece)
	for _, c := range piece {
		switch {
		case o.closed:
			o.overrun = o.overrun || !unicode.IsSpace(c)
		case o.escaped:
			o.escaped = false
		case o.inString:
			o.inString, o.escaped = c != '"', c == '\\'
		case c == '"':
			o.inString = true
		case c == '{':
			o.depth++
		case c == '}':
			o.depth--
			o.closed = o.depth <= 0
		}
	}
}

func (o *partialObject) complete() bool {
	return o.closed && !o.overrun && history.IsObject(o.String())
}
