package taskfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

var globEscapes = strings.NewReplacer(
	`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`, "!", `\!`, "#", `\#`)

// field is the template of one of a Row's fields.
type field struct {
	*template
	// flag gave it. It is empty for the task.
	flag    string
	isShell bool
	set     func(row *Row, text string)
}

// fields make a Row. The task's comes first.
type fields []field

// scan returns the fields that the options ask for, for rows with the given columns.
func (l *list) scan(columns []string) fields {
	all := fields{{scan(l.Template, columns), "", l.Shell && l.Template != "", func(r *Row, s string) { r.Task = s }}}
	add := func(flag, source string, isShell bool, set func(*Row, string)) {
		if source != "" {
			all = append(all, field{scan(source, columns), flag, isShell, set})
		}
	}
	add("--until", l.Until, true, func(r *Row, s string) { r.Until = s })
	add("--branch", l.Branch, false, func(r *Row, s string) { r.Branch = s })
	if l.Dirs {
		add(dirsFlag, dirTemplate(columns), false, func(r *Row, s string) { r.Dir = trim(s) })
	}
	for _, glob := range l.Protect {
		t := scan(glob, columns)
		for i := range t.placeholders {
			t.placeholders[i].quoting.inGlob = true
		}
		all = append(all, field{t, "--protect", false, func(r *Row, s string) { r.Protect = append(r.Protect, s) }})
	}
	return all
}

func (fs fields) placeholders() (all []placeholder) {
	for _, f := range fs {
		all = append(all, f.placeholders...)
	}
	return all
}

// namesColumn reports whether any template has a {name}.
func (l *list) namesColumn() bool {
	return slices.ContainsFunc(l.scan(nil), func(f field) bool { return f.firstName() != "" })
}

// compile is scan with the quoting that a shell needs.
func (l *list) compile(columns []string) (all fields, err error) {
	all = l.scan(columns)
	// An agent is told of its check, so tasks that differ only in that are not the same.
	differs := func(f field) bool { return len(f.placeholders) > 0 && (f.flag == "" || f.isShell && !l.Shell) }
	if !l.Dirs && !slices.ContainsFunc(all, differs) {
		return nil, errors.New("the template uses no value, so every task would be the same; put {} or {column} in it")
	}
	for i, f := range all {
		if !f.isShell || len(f.placeholders) == 0 {
			continue
		}
		if all[i].template, err = forShell(f.template); err != nil {
			return nil, f.explain(err)
		}
	}
	return all, nil
}

func (f field) explain(err error) error {
	if f.flag == "" {
		return err
	}
	return fmt.Errorf("%s: %w", f.flag, err)
}

// add makes a row from its values, which are keyed by the templates' names.
func (l *list) add(all fields, values map[string]string) error {
	if len(l.rows) == MaxTasks {
		return errors.New("there are more than 10,000 tasks; split the file")
	}
	var row Row
	for _, f := range all {
		text, err := l.fill(f, values)
		if err != nil {
			return f.explain(err)
		}
		f.set(&row, text)
	}
	l.rows = append(l.rows, row)
	return nil
}

func (l *list) fill(f field, values map[string]string) (string, error) {
	if f.flag == "" && l.Template == "" && !l.Shell {
		// Only prose is tidied: in a command or a value, a no-break space may be part of a file's name.
		values = maps.Clone(values)
		values[""] = textfile.Plain(values[""])
	}
	size, filled := 0, len(f.placeholders) == 0
	for _, p := range f.placeholders {
		size, filled = size+len(values[p.name]), filled || trim(values[p.name]) != ""
	}
	if !filled {
		what := "the " + l.taskColumn
		if name := f.firstName(); name != "" {
			what = "{" + name + "}"
		}
		return "", fmt.Errorf("%s is empty; fill it in, or remove the row", what)
	}
	text := ""
	if size <= prompt.MaxTask {
		text = f.fill(values)
	}
	l.size += len(text)
	switch {
	case max(size, len(text)) > prompt.MaxTask:
		return "", fmt.Errorf("the task is over the limit of %d MiB; "+
			"put the text in a file of the workspace and name that file", prompt.MaxTask>>20)
	case l.size > MaxBytes:
		return "", fmt.Errorf("the tasks together are over the limit of %d MiB; split the file", MaxBytes>>20)
	case strings.Contains(text, "\x00"):
		return "", errors.New("the task has a NUL character; remove it")
	}
	return text, nil
}

// HasPlaceholder reports whether a template has {} or a {name}.
func HasPlaceholder(source string) bool {
	return source != "" && len(scan(source, nil).placeholders) > 0
}
