package taskfile

import (
	"fmt"
	"slices"
	"strings"
)

// isTable reports whether a file of no stated format is a table rather than plain lines. A wrong guess would run a
// header or one word of a sentence as a task, so a file that could be either is an error.
func (l *list) isTable(text string) (bool, error) {
	first, _, _ := strings.Cut(trim(text), "\n")
	if strings.HasPrefix(strings.ToLower(first), "sep=") && len(first) == len("sep=,") || l.namesColumn() {
		return true, nil
	}
	if l.Dirs {
		return l.isTableOfDirs(text), nil
	}
	var doubt error
	for _, separator := range []byte(separators) {
		table, err := l.isTableWith(text, separator)
		if table {
			return true, nil
		} else if doubt == nil {
			doubt = err
		}
	}
	return false, doubt
}

func (l *list) isTableWith(text string, separator byte) (bool, error) {
	var rows []header
	for reader := (cellReader{rest: text, separator: separator, line: 1}); len(rows) <= maxTitleRows; {
		// A row that is not one of a table ends the sample.
		cells, line, _ := reader.next()
		if cells == nil {
			break
		}
		rows = append(rows, header{cells: cells, line: line})
	}
	for i, row := range rows {
		line := lineOf(text, row.line)
		namesTasks := slices.ContainsFunc(row.cells, func(cell string) bool { return fold(cell) == l.taskColumn })
		if isSentence(line, separator) || !namesTasks && i > 0 {
			continue
		}
		alike := 0
		for _, other := range rows[i+1:] {
			if len(other.cells) == len(row.cells) {
				alike++
			}
		}
		switch names := onlyNames(row.cells, line, separator); {
		case namesTasks && names && i == 0 && separator != '|' && !opensWithPhrases(rows, line, separator) &&
			!l.listsWords(row.cells, line, separator):
			return true, nil
		// With a template, a line that is just "task" may be the name of a file.
		case namesTasks && names && (filled(row.cells) > 1 || l.Template == ""),
			namesTasks && i == 0 && alike > 0:
			return false, ambiguous(row.line, "may be the header of a table")
		case i == 0 && names && filled(row.cells) > 1 && alike > 0 &&
			(alike == len(rows)-1 || !strings.Contains(trim(line), " ")) &&
			slices.ContainsFunc(row.cells, func(cell string) bool { return isHeading(fold(cell)) }):
			return false, ambiguous(row.line,
				fmt.Sprintf("may be the header of a table with no %q column", l.taskColumn))
		}
	}
	return false, nil
}

// onlyNames reports whether each cell of a line is what people call a column.
func onlyNames(cells []string, line string, separator byte) bool {
	if isNoProse(line, separator) {
		return true
	}
	spaced := strings.Contains(line, string(separator)+" ")
	return !slices.ContainsFunc(cells, func(cell string) bool {
		words := strings.Fields(cell)
		return len(words) > 2 || len(words) == 2 && spaced && !isHeading(fold(words[1]))
	})
}

// isNoProse is true of a line with tabs, or with its parts in quotes, since nobody writes a sentence so.
func isNoProse(line string, separator byte) bool {
	return separator == '\t' || strings.HasPrefix(trim(line), `"`)
}

// opensWithPhrases reports whether all rows begin as sentences do, with several words. line is the first row's.
func opensWithPhrases(rows []header, line string, separator byte) bool {
	opening := strings.Fields(rows[0].cells[0])
	if isNoProse(line, separator) || len(opening) < 2 || isHeading(fold(opening[1])) {
		return false
	}
	return !slices.ContainsFunc(rows, func(row header) bool { return len(strings.Fields(row.cells[0])) < 2 })
}

// listsWords reports a line such as "job, task, worker": only the word in its middle suggests a header.
func (l *list) listsWords(cells []string, line string, separator byte) bool {
	at := slices.IndexFunc(cells, func(cell string) bool { return fold(cell) == l.taskColumn })
	others := slices.Delete(slices.Clone(cells), at, at+1)
	return !isNoProse(line, separator) && strings.Contains(line, string(separator)+" ") && at > 0 &&
		at < width(cells)-1 && !slices.ContainsFunc(others, func(cell string) bool {
		words := strings.Fields(cell)
		return len(words) > 0 && isHeading(fold(words[len(words)-1]))
	})
}

// checkNoRemarks fails at a line that looks like a comment or a title, in a file of no stated format. A comment among
// shell commands does nothing, so it may stay.
func (l *list) checkNoRemarks(text string) error {
	if l.Shell && l.Template == "" {
		return nil
	}
	number, first := 0, true
	for line := range strings.Lines(text) {
		number, line = number+1, trim(line)
		comment := strings.HasPrefix(line, "#") && strings.HasPrefix(strings.TrimLeft(line, "#")+" ", " ")
		title := first && strings.HasSuffix(line, ":") && strings.Count(line, " ") < 3
		if comment || title {
			return fmt.Errorf("line %d looks like a comment or a title; remove it, or give --format lines to run it "+
				"as a task", number)
		}
		first = first && line == ""
	}
	return nil
}

// isSentence reports whether a line's separators are the punctuation of prose: each has a space after it, and the list
// that they make has a conjunction or ends in a full stop.
func isSentence(line string, separator byte) bool {
	mark := string(separator)
	if count := strings.Count(line, mark); count == 0 || count != strings.Count(line, mark+" ") {
		return false
	}
	for clause := range strings.SplitSeq(line, mark) {
		if words := strings.Fields(clause); len(words) > 1 && among(words[0], "and or but then so not") {
			return true
		}
	}
	opening, _, _ := strings.Cut(line, mark)
	return strings.HasSuffix(trim(line), ".") && len(strings.Fields(opening)) > 1
}

func lineOf(text string, number int) string {
	for line := range strings.Lines(text) {
		number--
		if number == 0 {
			return line
		}
	}
	return ""
}

func ambiguous(line int, why string) error {
	return fmt.Errorf("line %d %s; give --format lines if each line is a task, or --format csv if this is a table",
		line, why)
}
