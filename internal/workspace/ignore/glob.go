package ignore

import (
	"strings"
	"unicode"
)

func isGlobstar(glob string) bool { return len(glob) > 1 && strings.Trim(glob, "*") == "" }

// splitGlobs splits a pattern at its slashes, escaped or not, but for those in a bracket expression.
func splitGlobs(pattern string) []string {
	var globs []string
	start := 0
	for i := 0; i < len(pattern); {
		width, _ := matchByte(pattern[i:], 0, false)
		if token := pattern[i : i+width]; token == "/" || token == `\/` {
			globs, start = append(globs, pattern[start:i]), i+width
		} else if width == 0 {
			// The rest is malformed, and matches nothing.
			break
		}
		i += width
	}
	return append(globs, pattern[start:])
}

// matchPath matches a path name by name. Like matchName, it goes back only to the last star, so that no pattern takes
// exponential time.
func matchPath(globs, names []string, foldCase bool) bool {
	g, n, afterStar, resume := 0, 0, -1, 0
	for n < len(names) {
		switch {
		case g < len(globs) && isGlobstar(globs[g]):
			g++
			afterStar, resume = g, n
		case g < len(globs) && matchName(globs[g], names[n], foldCase):
			g, n = g+1, n+1
		case afterStar < 0:
			return false
		default:
			resume++
			g, n = afterStar, resume
		}
	}
	return g == len(globs)
}

// matchName matches one name. As in git, "?" and a bracket expression stand for a byte, and only ASCII has case.
func matchName(glob, name string, foldCase bool) bool {
	// Most patterns end in a letter, and most names in another.
	if glob != "" && name != "" {
		last := glob[len(glob)-1]
		if last != '*' && last != '?' && last != ']' && last|0x20 != name[len(name)-1]|0x20 {
			return false
		}
	}
	g, n, afterStar, resume := 0, 0, -1, 0
	for n < len(name) {
		if g < len(glob) && glob[g] == '*' {
			g++
			afterStar, resume = g, n
		} else if width, ok := matchByte(glob[g:], name[n], foldCase); ok {
			g, n = g+width, n+1
		} else if afterStar >= 0 {
			resume++
			g, n = afterStar, resume
		} else {
			return false
		}
	}
	return strings.Trim(glob[g:], "*") == ""
}

// matchByte matches a byte against the start of a glob, and returns how much of the glob that takes.
func matchByte(glob string, c byte, foldCase bool) (width int, ok bool) {
	other := c
	if foldCase && 'a' <= c|0x20 && c|0x20 <= 'z' {
		other = c ^ 0x20
	}
	switch {
	case glob == "", glob == `\`:
		return 0, false
	case glob[0] == '?':
		return 1, true
	case glob[0] == '[':
		return matchBracket(glob, c, other)
	case glob[0] == '\\':
		return 2, glob[1] == c || glob[1] == other
	}
	return 1, glob[0] == c || glob[0] == other
}

// matchBracket matches a byte, in either of two spellings, against the bracket expression at the start of a glob. One
// that is malformed matches nothing.
func matchBracket(glob string, c, other byte) (width int, ok bool) {
	rest := glob[1:]
	negated := strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^")
	if negated {
		rest = rest[1:]
	}
	for first := true; rest != ""; first = false {
		if rest[0] == ']' && !first {
			return len(glob) - len(rest) + 1, ok != negated
		}
		if item, after, closed := strings.Cut(rest, "]"); closed && len(item) > 2 &&
			strings.HasPrefix(item, "[:") && strings.HasSuffix(item, ":") {
			holds := class(item[2 : len(item)-1])
			if holds == nil {
				return 0, false
			}
			ok, rest = ok || c <= unicode.MaxASCII && (holds(rune(c)) || holds(rune(other))), after
			continue
		}
		var low, high byte
		low, rest = cutByte(rest)
		high = low
		if len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
			high, rest = cutByte(rest[1:])
		}
		ok = ok || c == low || low <= c && c <= high || low <= other && other <= high
	}
	return 0, false
}

// cutByte returns the first byte, which a backslash may escape.
func cutByte(text string) (c byte, rest string) {
	if text[0] == '\\' && len(text) > 1 {
		return text[1], text[2:]
	}
	return text[0], text[1:]
}

// class returns the test of a POSIX character class, which holds for ASCII, or nil.
func class(name string) func(rune) bool {
	among := func(set string) func(rune) bool { return func(r rune) bool { return strings.ContainsRune(set, r) } }
	switch name {
	case "alnum":
		return func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	case "alpha":
		return unicode.IsLetter
	case "blank":
		return among(" \t")
	case "cntrl":
		return unicode.IsControl
	case "digit":
		return unicode.IsDigit
	case "graph":
		return func(r rune) bool { return r != ' ' && unicode.IsPrint(r) }
	case "lower":
		return unicode.IsLower
	case "print":
		return unicode.IsPrint
	case "punct":
		return func(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) }
	case "space":
		return among(" \t\n\r")
	case "upper":
		return unicode.IsUpper
	case "xdigit":
		return among("0123456789abcdefABCDEF")
	}
	return nil
}
