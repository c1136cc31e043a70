package plaintext

import "strings"

const (
	esc = 0x1B
	// maxNumber bounds the parameter of a control sequence.
	maxNumber = 9999
)

// command is a control sequence, such as ESC [ 2 K. The zero value does nothing.
type command struct {
	final  byte
	number int
}

type state int

const (
	inText state = iota
	afterEsc
	// inShort is for sequences such as ESC ( B, inControl follows ESC [, and inString holds a title or a link.
	inShort
	inControl
	inString
)

// escape recognises the escape sequences of ECMA-48. Unlike a terminal, it ends any of them at the end of a line, so
// that a stray ESC in a file cannot hide the rest of the output.
type escape struct {
	state  state
	number int
}

// take reports whether b belongs to a sequence, and returns the command that it completes.
func (e *escape) take(b byte) (c command, taken bool) {
	switch {
	case b == esc:
		e.state, e.number = afterEsc, 0
	case e.state == inText:
		return c, false
	case e.state == inString && b != '\n':
		if b == '\a' {
			e.state = inText
		}
	case b < ' ' || b > '~':
		e.state = inText
		return c, false
	case e.state == inControl:
		c = e.control(b)
	case e.state == afterEsc && b == '[':
		e.state = inControl
	case e.state == afterEsc && strings.IndexByte("]PX^_", b) >= 0:
		e.state = inString
	case b < '0':
		e.state = inShort
	default:
		e.state = inText
	}
	return c, true
}

func (e *escape) control(b byte) command {
	if b >= '@' {
		e.state = inText
		return command{b, e.number}
	}
	if '0' <= b && b <= '9' {
		e.number = min(10*e.number+int(b-'0'), maxNumber)
	}
	return command{}
}
