package taskfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/suggest"
	"github.com/nestbox/nestbox/internal/base/textfile"
)

// fold returns the form in which names are compared: "File name", "file_name" and "FileName" are one.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" \t\n_-", r) {
			return -1
		}
		return r
	}, strings.ToLower(textfile.Plain(name)))
}

// locate returns, for each name of a template, which of the columns it stands for. The noun is what the format
// calls a column. {} may stand for a lone column of another name if lone allows it.
func (l *list) locate(t *template, columns []string, noun string, lone func(name string) bool) (map[string]int, error) {
	folded := make([]string, len(columns))
	var named []string
	for i, column := range columns {
		if folded[i] = fold(column); folded[i] != "" {
			named = append(named, column)
		}
	}
	places := map[string]int{}
	for _, h := range t.holes {
		name := h.name
		if name == "" {
			if name = l.taskColumn; l.Template != "" && len(named) == 1 && lone(fold(named[0])) {
				name = named[0]
			}
		}
		at := slices.Index(folded, fold(name))
		if at < 0 {
			return nil, fmt.Errorf("there is no %s %q among %s; %s", noun, name, listNames(named), remedy(h.name, name, columns, folded))
		}
		if slices.Contains(folded[at+1:], folded[at]) {
			return nil, fmt.Errorf("more than one %s is called %q; rename one", noun, name)
		}
		places[h.name] = at
	}
	return places, nil
}

func remedy(placeholder, name string, columns, folded []string) string {
	meant := suggest.Closest(fold(name), slices.DeleteFunc(slices.Clone(folded), func(f string) bool { return f == "" || len(f) > 100 }))
	switch {
	case meant != "" && placeholder != "":
		return fmt.Sprintf("did you mean %q?", "{"+columns[slices.Index(folded, meant)]+"}")
	case placeholder != "":
		return fmt.Sprintf("use one of those in the template, or write {{%s}} for the braces themselves", name)
	}
	return fmt.Sprintf("call one %q, or name those to use in --template, as in 'Fix {file}'", name)
}

func listNames(names []string) string {
	const most = 12
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, fmt.Sprintf("%.40q", name))
	}
	if len(names) > most {
		shown = append(shown, "…")
	}
	return "[" + strings.Join(shown, ", ") + "]"
}
