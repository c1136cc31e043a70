package diff

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	// nameColumn is the most that names are padded to. A longer one is never cut.
	nameColumn = 60
	barColumn  = 40
)

type statRow struct {
	name, note     string
	added, deleted int
}

// WriteStat writes a table like that of `git diff --stat`, which is safe to show at a terminal. It has a row for
// each of Files, but one for both ends of a rename. What WritePatch hides has a name and no numbers.
func WriteStat(w io.Writer, s *snapshot.Store, changes []snapshot.Change, hide func(path string) bool) error {
	secret := secrets(changes, hide)
	var rows []statRow
	var added, deleted, most, width int
	for _, sec := range pairRenames(counted(changes)) {
		row, err := measure(s, sec, secret(snapshot.Change{Path: sec.to, Before: sec.before, After: sec.after}))
		if err != nil {
			return err
		}
		rows, added, deleted = append(rows, row), added+row.added, deleted+row.deleted
		most, width = max(most, row.added+row.deleted), max(width, min(utf8.RuneCountInString(row.name), nameColumn))
	}
	if len(rows) == 0 {
		return nil
	}
	bar := func(sign string, n int) string {
		if most > barColumn {
			n = (n*barColumn + most - 1) / most
		}
		return strings.Repeat(sign, n)
	}
	out := bufio.NewWriter(w)
	for _, row := range rows {
		text := row.note
		if n := row.added + row.deleted; n > 0 || text == "" {
			bars := bar("+", row.added) + bar("-", row.deleted)
			text = fmt.Sprintf("%*d %s %s", len(strconv.Itoa(most)), n, bars, row.note)
		}
		fmt.Fprintf(out, " %-*s | %s\n", width, row.name, strings.TrimRight(text, " "))
	}
	fmt.Fprintf(out, " %s changed", plural(len(rows), "file"))
	if added > 0 {
		fmt.Fprintf(out, ", %s(+)", plural(added, "insertion"))
	}
	if deleted > 0 {
		fmt.Fprintf(out, ", %s(-)", plural(deleted, "deletion"))
	}
	fmt.Fprintln(out)
	return out.Flush()
}

func measure(s *snapshot.Store, sec section, secret bool) (statRow, error) {
	row := statRow{name: showPath(sec.to)}
	if sec.from != sec.to {
		row.name = showPath(sec.from) + " => " + row.name
	}
	if sec.before.Kind == sec.after.Kind && sec.before.Mode != sec.after.Mode {
		row.note = fmt.Sprintf("mode %o => %o", uint32(sec.before.Mode), uint32(sec.after.Mode))
	}
	switch wasDir, isDir := sec.before.Kind == snapshot.Dir, sec.after.Kind == snapshot.Dir; {
	case isDir && !wasDir:
		row.name, row.note = showPath(sec.to+"/"), "new empty directory"
	case isDir:
		row.name = showPath(sec.to + "/")
	case wasDir && sec.after.Kind == snapshot.Absent:
		row.name, row.note = showPath(sec.to+"/"), "deleted empty directory"
	}
	sec.before, sec.after = withoutDir(sec.before), withoutDir(sec.after)
	switch {
	case sec.before.Hash == sec.after.Hash:
	case secret:
		row.note = "hidden"
	default:
		a, b, isText, err := readLines(s, sec)
		if !isText {
			sizes := fmt.Sprintf("Bin %d -> %d bytes", sec.before.Size, sec.after.Size)
			row.note = strings.TrimSpace(sizes + " " + row.note)
			return row, err
		}
		row.added, row.deleted = countLines(diffLines(a, b))
	}
	return row, nil
}

// showPath quotes a path that has anything but visible characters and spaces.
func showPath(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
