package patch

import (
	"strings"
	"unicode"
)

// tolerance is how much a hunk's lines may differ from the file's. Each includes those before it.
type tolerance int

const (
	exactly tolerance = iota
	trailingSpace
	indentation
	// typography is spacing within a line, kinds of dashes and quotes, and bytes that are not UTF-8.
	typography
	blankLines
	tolerances
)

// key returns what is compared of a line.
func (t tolerance) key(text string) string {
	switch t {
	case exactly:
		return text
	case trailingSpace:
		return strings.TrimRightFunc(text, unicode.IsSpace)
	case indentation:
		return strings.TrimSpace(text)
	}
	return strings.Join(strings.Fields(strings.Map(plain, text)), " ")
}

func (t tolerance) keys(texts []string) []string {
	keys := make([]string, len(texts))
	for i, text := range texts {
		keys[i] = t.key(text)
	}
	return keys
}

func plain(r rune) rune {
	switch {
	case r >= '‐' && r <= '―', r == '−':
		return '-'
	case r >= '‘' && r <= '‛':
		return '\''
	case r >= '“' && r <= '‟':
		return '"'
	}
	return r
}

// place is where a hunk's old lines are in the file: from start up to end.
type place struct{ start, end int }

// align compares want with the file's keys from start, and returns where the match ends. It calls pair, if that is not
// nil, with the indexes of each two lines that belong together.
func (t tolerance) align(file, want []string, start int, pair func(inHunk, inFile int)) (end int, ok bool) {
	end = start
	for i := 0; i < len(want); {
		switch {
		case end < len(file) && file[end] == want[i]:
			if pair != nil {
				pair(i, end)
			}
			i, end = i+1, end+1
		case t < blankLines:
			return 0, false
		case want[i] == "" && (end > start || start == 0 || file[start-1] != ""):
			i++
		case end > start && end < len(file) && file[end] == "":
			end++
		default:
			return 0, false
		}
	}
	return end, end > start
}

// reindenter gives added lines the file's indentation, where the hunk has matched with another.
type reindenter struct {
	// indents maps the hunk's indentation to the file's.
	indents map[string]string
	// tab is the spaces that the hunk has for one of the file's tabs, or "".
	tab string
}

// learn takes two lines that belong together.
func (r *reindenter) learn(inHunk hunkLine, inFile string) {
	from, to := indentOf(inHunk.text), indentOf(inFile)
	// Context that has lost its mark has lost one space, which says nothing about the lines that have theirs.
	if inHunk.mark == kept && to == from+" " {
		from = to
	}
	if _, known := r.indents[from]; isBlank(inFile) || known && inHunk.mark == kept {
		return
	}
	r.indents[from] = to
	if to != "" && strings.Trim(to, "\t") == "" && strings.Trim(from, " ") == "" && len(from)%len(to) == 0 {
		r.tab = from[:len(from)/len(to)]
	}
}

// apply follows the known indentation that is nearest in length to the line's.
func (r *reindenter) apply(text string) string {
	indent := indentOf(text)
	if isBlank(text) || len(r.indents) == 0 {
		return text
	}
	if to, known := r.indents[indent]; known {
		return to + text[len(indent):]
	}
	if r.tab != "" {
		return strings.ReplaceAll(indent, r.tab, "\t") + text[len(indent):]
	}
	for cut := len(indent) - 1; cut >= 0; cut-- {
		if to, known := r.indents[indent[:cut]]; known {
			return to + text[cut:]
		}
	}
	// The line is further out than any that matched.
	outermost := ""
	for from := range r.indents {
		if outermost == "" || len(from) < len(outermost) || len(from) == len(outermost) && from < outermost {
			outermost = from
		}
	}
	to := r.indents[outermost]
	if !strings.HasPrefix(outermost, indent) || strings.Trim(to, outermost[:1]) != "" {
		return text
	}
	return to[:max(len(to)-len(outermost)+len(indent), 0)] + text[len(indent):]
}
