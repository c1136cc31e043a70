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

// locate returns the index of the column that each placeholder of a template stands for. noun is what the format calls
// a column. If there is only one column, {} stands for it, provided that lone accepts its name.
func (l *list) locate(t fields, columns []string, noun string, lone func(name string) bool) (map[string]int, error) {
	folded := make([]string, len(columns))
	var named []string
	for i, column := range columns {
		folded[i] = fold(column)
		if folded[i] != "" {
			named = append(named, column)
		}
	}
	indexes := map[string]int{}
	for _, p := range t.placeholders() {
		name := p.name
		if name == "" {
			name = l.taskColumn
			if l.Template != "" && len(named) == 1 && lone(fold(named[0])) {
				name = named[0]
			}
		}
		at := slices.Index(folded, fold(name))
		if at < 0 {
			advice := remedy(p.name, name, columns, folded)
			if l.Dirs && name == dirColumn {
				advice = dirsFlag + " takes each task's directory from it, so give one that name"
			}
			return nil, fmt.Errorf("there is no %s %q among %s; %s", noun, name, listNames(named), advice)
		}
		if slices.Contains(folded[at+1:], folded[at]) {
			return nil, fmt.Errorf("more than one %s is called %q; rename one", noun, name)
		}
		indexes[p.name] = at
	}
	return indexes, nil
}

// remedy says what to do about a placeholder whose column is missing.
func remedy(placeholder, name string, columns, folded []string) string {
	candidates := slices.DeleteFunc(slices.Clone(folded), func(f string) bool { return f == "" || len(f) > 100 })
	meant := suggest.Closest(fold(name), candidates)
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
