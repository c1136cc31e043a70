// Package taskfile reads the file of tasks of `nestbox map`.
package taskfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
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
	// Until, Protect and Branch are the templates of a Row's fields. They need not have a placeholder.
	Until, Branch string
	Protect       []string
	// Dirs says that each row names a directory: in its column "dir", or as the whole of a plain line.
	Dirs bool
}

// Row is a task, with what the other templates make of the same values.
type Row struct {
	Task string
	// Until is a shell command, and Protect holds globs. The values stand in both as text.
	Until   string
	Protect []string
	Branch  string
	// Dir is as it was written.
	Dir string
}

// Read returns a file's rows in order, of which there is at least one. Every error is a usage error.
func Read(r io.Reader, o Options) ([]Row, error) {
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
	return l.rows, nil
}

// list collects the tasks of one file.
type list struct {
	Options
	// taskColumn is the column or field that {} stands for.
	taskColumn string
	rows       []Row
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
		if read, err = l.guess(text); err != nil {
			return err
		}
	}
	if trim(text) != "" {
		if err := read(text); err != nil {
			return err
		}
	}
	if len(l.rows) == 0 {
		return errors.New("there are no tasks; write one on each line or row")
	}
	return nil
}

func (l *list) readLines(text string) error {
	if l.Dirs && l.Template == "" {
		return errors.New("with --dirs each plain line is a directory; give the task as --template")
	}
	t, err := l.compile(nil)
	if err != nil {
		return err
	}
	for _, f := range t {
		if name := f.firstName(); name != "" {
			return fmt.Errorf("%s has {%s}, but plain lines have no columns; write {} for the line, "+
				"{{%[2]s}} for the braces themselves, or give --format csv", cmp.Or(f.flag, "the template"), name)
		}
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

// trim removes what cannot be seen from both ends of a text.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' || r == '\u2060' || r == '\x1A'
	})
}
