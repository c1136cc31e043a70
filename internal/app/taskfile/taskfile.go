// Package taskfile reads the file of tasks of `nestbox map`.
package taskfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

const (
	// MaxTasks bounds the number of tasks of a file.
	MaxTasks = 10_000
	// MaxBytes bounds a file, and also all of its tasks together.
	MaxBytes = 32 << 20
)

// Options say how to read a file.
type Options struct {
	// Name is the file's name or "-". It is used for its extension and in messages.
	Name string
	// Format is "lines", "jsonl" or "csv", or "" to go by the extension and then by the content.
	Format string
	// Template makes a task from a row. Without one, the row is the task.
	Template string
	// Shell says that tasks are shell commands, in which the values of a template must stay text.
	Shell bool
}

// Read returns a file's tasks in order, of which there is at least one. Every error is a usage error.
func Read(r io.Reader, o Options) ([]string, error) {
	l := list{Options: o, taskColumn: "task"}
	if o.Shell {
		l.taskColumn = "command"
	}
	if err := l.read(r); err != nil {
		if o.Name == "-" || o.Name == "" {
			o.Name = "stdin"
		}
		return nil, fmt.Errorf("%s: %w", o.Name, err)
	}
	return l.tasks, nil
}

// list collects the tasks of one file.
type list struct {
	Options
	// taskColumn is the column or field that {} stands for.
	taskColumn string
	tasks      []string
	size       int
}

func (l *list) read(r io.Reader) error {
	read, err := l.reader()
	if err != nil {
		return err
	}
	text, err := readText(r)
	if err != nil {
		return err
	}
	if read == nil {
		read = l.guess(text)
	}
	if trim(text) != "" {
		if err := read(text); err != nil {
			return err
		}
	}
	if len(l.tasks) == 0 {
		return errors.New("there are no tasks; write one on each line or row")
	}
	return nil
}

func (l *list) readLines(text string) error {
	t, err := l.compile(nil)
	if err != nil {
		return err
	}
	if name := t.firstName(); name != "" {
		return fmt.Errorf("the template has {%s}, but plain lines have no columns; write {} for the line, "+
			"{{%s}} for the braces themselves, or give --format csv", name, name)
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if strings.Contains(line, "\x1B[") {
			return fmt.Errorf("line %d has a terminal's colour codes; make the list again with --color=never", number)
		}
		if line = trim(line); line != "" {
			if err := l.add(t, map[string]string{"": line}); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
	return nil
}

// add makes the task of a row from its values, which are keyed by the template's names.
func (l *list) add(t *template, values map[string]string) error {
	if len(l.tasks) == MaxTasks {
		return errors.New("there are more than 10,000 tasks; split the file")
	}
	if l.Template == "" && !l.Shell {
		// Only prose is tidied: in a command or a value, a no-break space may be part of a file's name.
		values[""] = textfile.Plain(values[""])
	}
	size, filled := 0, false
	for _, p := range t.placeholders {
		size, filled = size+len(values[p.name]), filled || trim(values[p.name]) != ""
	}
	if !filled {
		what := "the " + l.taskColumn
		if name := t.firstName(); name != "" {
			what = "{" + name + "}"
		}
		return fmt.Errorf("%s is empty; fill it in, or remove the row", what)
	}
	text := ""
	if size <= prompt.MaxTask {
		text = t.fill(values)
	}
	l.size += len(text)
	switch {
	case max(size, len(text)) > prompt.MaxTask:
		return fmt.Errorf("the task is over the limit of %d MiB; "+
			"put the text in a file of the workspace and name that file", prompt.MaxTask>>20)
	case l.size > MaxBytes:
		return fmt.Errorf("the tasks together are over the limit of %d MiB; split the file", MaxBytes>>20)
	case strings.Contains(text, "\x00"):
		return errors.New("the task has a NUL character; remove it")
	}
	l.tasks = append(l.tasks, text)
	return nil
}

// trim removes what cannot be seen from both ends of a text.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' || r == '\u2060' || r == '\x1A'
	})
}
