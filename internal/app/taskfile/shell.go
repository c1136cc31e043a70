package taskfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// For parsing, a placeholder is replaced by its number between two private-use characters, which a shell treats as
// plain text and never as part of a variable's name.
const markStart, markEnd = "\uE000", "\uE001"

// quoting says how to write a value so that a shell treats it as text.
type quoting struct {
	// needed is false outside a shell command, and inGlob is set in a glob.
	needed, inGlob bool
	// leave ends the quotes that the placeholder stands in, and enter opens them again.
	leave, enter string
	// inHeredoc sends the value through a variable, since no quotes keep one of its lines from ending the document.
	// inBody says that it stands in the document's own text, where quotes mean nothing.
	inHeredoc, inBody bool
}

// write returns what takes the place of the nth placeholder, and what must come before the whole command.
func (q quoting) write(value string, n int) (assignment, word string) {
	if q.inGlob {
		return "", globEscapes.Replace(value)
	}
	if !q.needed {
		return "", value
	}
	word = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	switch {
	case q.inHeredoc:
		variable := "nestbox_value" + strconv.Itoa(n+1)
		assignment, word = variable+"="+word+"; ", "${"+variable+"}"
		if !q.inBody {
			word = `"` + word + `"`
		}
	case q.enter == "'":
		return "", word[1 : len(word)-1]
	}
	return assignment, q.leave + word + q.enter
}

// forShell returns the template with the quoting that the place of each placeholder needs.
func forShell(t *template) (*template, error) {
	if strings.ContainsAny(strings.Join(t.texts, ""), markStart+markEnd) {
		return nil, errors.New("the template has the character U+E000 or U+E001; put it in a column")
	}
	source := t.texts[0]
	for i, text := range t.texts[1:] {
		source += mark(i) + text
	}
	file, err := parse(source)
	if err != nil {
		return nil, err
	}
	if source, err = unquoteHeredocs(source, file); err != nil {
		return nil, err
	}
	if file, err = parse(source); err != nil {
		return nil, err
	}
	paths := findMarks(file, len(t.placeholders))
	quoted := &template{}
	for i, p := range t.placeholders {
		var text string
		text, source, _ = strings.Cut(source, mark(i))
		why := unsafePlace(paths[i], mark(i))
		if why == "" {
			p.quoting = quotingAt(paths[i])
			if escapes := len(text) - len(strings.TrimRight(text, `\`)); escapes%2 == 1 && p.quoting.enter != "'" {
				why = "after a backslash; double the backslash, or write {{" + p.name + "}} for the braces themselves"
			}
		}
		if why != "" {
			return nil, fmt.Errorf("no quoting keeps the value of {%s} as text %s", p.name, why)
		}
		quoted.texts, quoted.placeholders = append(quoted.texts, text), append(quoted.placeholders, p)
	}
	quoted.texts = append(quoted.texts, source)
	return quoted, nil
}

func mark(n int) string { return markStart + strconv.Itoa(n) + markEnd }

func parse(source string) (*syntax.File, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		return nil, fmt.Errorf(
			"the template is not a shell command with its placeholders where words can stand: %w; mend it", err)
	}
	return file, nil
}

// findMarks returns, for each placeholder, the nodes from the file down to the text that holds it.
func findMarks(file *syntax.File, count int) [][]syntax.Node {
	paths := make([][]syntax.Node, count)
	var path []syntax.Node
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			path = path[:len(path)-1]
			return true
		}
		path = append(path, node)
		for i := range paths {
			if strings.Contains(ownText(node), mark(i)) {
				paths[i] = slices.Clone(path)
			}
		}
		return true
	})
	return paths
}

func ownText(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.Lit:
		return node.Value
	case *syntax.SglQuoted:
		return node.Value
	}
	return ""
}

// plainText returns the text in a word, without its quotes.
func plainText(word *syntax.Word) string {
	var text strings.Builder
	syntax.Walk(word, func(node syntax.Node) bool {
		text.WriteString(ownText(node))
		return true
	})
	return strings.ReplaceAll(text.String(), `\`, "")
}

func quotingAt(path []syntax.Node) quoting {
	q := quoting{needed: true}
	for i, node := range path {
		if r, ok := node.(*syntax.Redirect); ok && path[i+1] == r.Hdoc {
			q.inHeredoc, q.inBody = true, i == len(path)-3
		}
	}
	if single, ok := path[len(path)-1].(*syntax.SglQuoted); ok {
		q.leave, q.enter = "'", "'"
		if single.Dollar {
			q.enter = "$'"
		}
	} else if _, ok := path[len(path)-2].(*syntax.DblQuoted); ok {
		q.leave, q.enter = `"`, `"`
	}
	return q
}

// unquoteHeredocs rewrites each here-document that has a placeholder and a quoted delimiter as one that gives the same
// text and can hold a variable.
func unquoteHeredocs(source string, file *syntax.File) (string, error) {
	type change struct {
		start, end uint
		text       string
	}
	var changes []change
	var err error
	escape := strings.NewReplacer(`\`, `\\`, "$", `\$`, "`", "\\`")
	syntax.Walk(file, func(node syntax.Node) bool {
		r, ok := node.(*syntax.Redirect)
		if !ok || r.Hdoc == nil || !strings.Contains(plainText(r.Hdoc), markStart) {
			return true
		}
		start, end, delimiter := r.Word.Pos().Offset(), r.Word.End().Offset(), plainText(r.Word)
		if !strings.ContainsAny(source[start:end], `'"\`) {
			return true
		}
		if !syntax.ValidName(delimiter) || !r.ClosePos.IsValid() {
			err = errors.New("a here-document with a placeholder must end with a plain word; use one such as EOF")
			return false
		}
		from, to := r.Hdoc.Pos().Offset(), r.ClosePos.Offset()
		changes = append(changes, change{start, end, delimiter}, change{from, to, escape.Replace(source[from:to])})
		return true
	})
	slices.SortFunc(changes, func(a, b change) int { return int(b.start) - int(a.start) })
	for _, c := range changes {
		source = source[:c.start] + c.text + source[c.end:]
	}
	return source, err
}
