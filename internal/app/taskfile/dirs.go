package taskfile

import "slices"

const dirsFlag, dirColumn = "--dirs", "dir"

// dirTemplate returns the template of a row's directory. Plain lines have no columns.
func dirTemplate(columns []string) string {
	if columns == nil {
		return "{}"
	}
	return "{" + dirColumn + "}"
}

// isTableOfDirs tells a table from a plain list of directories. A header that is missed names no directory, so no task
// is run by a wrong guess.
func (l *list) isTableOfDirs(text string) bool {
	head, _ := l.findHeader(text)
	isDirColumn := func(cell string) bool { return fold(cell) == dirColumn }
	return l.Template == "" || slices.ContainsFunc(head.cells, isDirColumn)
}
