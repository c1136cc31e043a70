package taskfile

import (
	"slices"
	"strings"
	"unicode"
)

// template is text with placeholders for a row's values. Texts and placeholders alternate, with a text at each end.
type template struct {
	texts        []string
	placeholders []placeholder
}

type placeholder struct {
	// name is a column's, or "" for {}.
	name string
	// quoting is how the value is written. The zero value writes it as it is.
	quoting quoting
}

// scan finds the placeholders of a template. Braces hold one if they are empty, name one of the columns, or look as if
// they were meant to. Doubled, those same braces stand for themselves.
func scan(source string, columns []string) *template {
	if source == "" {
		source = "{}"
	}
	folded := map[string]bool{}
	for _, column := range columns {
		folded[fold(column)] = true
	}
	delete(folded, "")
	t := &template{}
	var text strings.Builder
	for {
		before, after, found := strings.Cut(source, "{")
		text.WriteString(before)
		if !found {
			t.texts = append(t.texts, text.String())
			return t
		}
		inner, doubled := strings.CutPrefix(after, "{")
		end := strings.IndexAny(inner, "{}")
		name, closed := inner[:max(end, 0)], end >= 0 && inner[end] == '}'
		sign := before[max(len(before)-1, 0):]
		// git has @{u} and ^{tree}, and curl %{http_code}.
		foreign := strings.ContainsAny(sign, "@^%")
		isColumn := name == trim(name) && folded[fold(name)]
		isPlaceholder := closed && sign != "$" && (name == "" || isColumn || !foreign && looksLikeName(name))
		switch {
		case isPlaceholder && !doubled:
			t.texts = append(t.texts, text.String())
			t.placeholders = append(t.placeholders, placeholder{name: name})
			text.Reset()
			source = inner[end+1:]
		case isPlaceholder && strings.HasPrefix(inner[end:], "}}"):
			text.WriteString("{" + name + "}")
			source = inner[end+2:]
		default:
			text.WriteByte('{')
			source = after
		}
	}
}

// looksLikeName distinguishes a mistyped column from the braces of a shell, a regular expression, JSON and awk.
func looksLikeName(name string) bool {
	for i, r := range name {
		if !unicode.IsLetter(r) && r != '_' && (i == 0 || !unicode.IsDigit(r) && r != '-' && r != ' ') {
			return false
		}
	}
	word, _, _ := strings.Cut(name, " ")
	return name == trim(name) && !strings.HasSuffix(name, "-") &&
		!slices.Contains([]string{"print", "printf", "next", "nextfile", "exit", "getline", "delete"}, word)
}

// firstName returns the first column that the template names, or "".
func (t *template) firstName() string {
	for _, p := range t.placeholders {
		if p.name != "" {
			return p.name
		}
	}
	return ""
}

func (t *template) fill(values map[string]string) string {
	var variables, text strings.Builder
	for i, p := range t.placeholders {
		assignment, word := p.quoting.write(values[p.name], i)
		variables.WriteString(assignment)
		text.WriteString(t.texts[i] + word)
	}
	return variables.String() + text.String() + t.texts[len(t.placeholders)]
}
