package diff

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// contextLines is how many unchanged lines a hunk has at each end.
const contextLines = 3

// WritePatch writes changes, as Store.Diff gives them, in the form that `git apply` takes. Text goes to w as it is,
// control characters included.
//
// It returns the sorted paths whose change the patch holds only in part or not at all: empty directories, modes of
// directories, mode bits other than +x, anything in a .git, content that is not stored, paths for which hide is true,
// what is below those or has their content, and what would replace any of these. hide may be nil.
func WritePatch(
	w io.Writer, s *snapshot.Store, changes []snapshot.Change, hide func(path string) bool,
) (omitted []string, err error) {
	sections, omitted := plan(s, changes, hide)
	out := bufio.NewWriter(w)
	for _, sec := range sections {
		if err := writeSection(out, s, sec); err != nil {
			return omitted, fmt.Errorf("cannot write the patch for %s: %w", quotePath(sec.to), err)
		}
	}
	return omitted, out.Flush()
}

// writeSection does not check its writes: w keeps the first error, and Flush returns it.
func writeSection(w *bufio.Writer, s *snapshot.Store, sec section) error {
	sameContent, sameMode := sec.before.Hash == sec.after.Hash, gitMode(sec.before) == gitMode(sec.after)
	if sameContent && sameMode && sec.from == sec.to {
		return nil
	}
	from, to := writeHeader(w, sec)
	keptMode := ""
	if sameMode && sec.before.Kind != snapshot.Absent && sec.after.Kind != snapshot.Absent {
		keptMode = " " + gitMode(sec.before)
	}
	if sameContent {
		return nil
	}
	oldID, err := blobID(s, sec.before)
	if err != nil {
		return err
	}
	newID, err := blobID(s, sec.after)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "index %s..%s%s\n", oldID, newID, keptMode)
	a, b, isText, err := readLines(s, sec)
	switch {
	case err != nil:
		return err
	case !isText:
		return writeBinary(w, s, sec)
	case len(a)+len(b) > 0:
		fmt.Fprintf(w, "--- %s\n+++ %s\n", from, to)
		writeHunks(w, a, b)
	}
	return nil
}

// writeHeader returns the names that the section's hunks go by.
func writeHeader(w *bufio.Writer, sec section) (from, to string) {
	from, to = quotePath("a/"+sec.from), quotePath("b/"+sec.to)
	oldMode, newMode := gitMode(sec.before), gitMode(sec.after)
	fmt.Fprintf(w, "diff --git %s %s\n", from, to)
	switch {
	case sec.from != sec.to:
		fmt.Fprintf(w, "similarity index 100%%\nrename from %s\nrename to %s\n", quotePath(sec.from), quotePath(sec.to))
	case sec.before.Kind == snapshot.Absent:
		from = "/dev/null"
		fmt.Fprintf(w, "new file mode %s\n", newMode)
	case sec.after.Kind == snapshot.Absent:
		to = "/dev/null"
		fmt.Fprintf(w, "deleted file mode %s\n", oldMode)
	case oldMode != newMode:
		fmt.Fprintf(w, "old mode %s\nnew mode %s\n", oldMode, newMode)
	}
	return from, to
}

// readLines returns the lines of both sides of a section, if both are text.
func readLines(s *snapshot.Store, sec section) (a, b []string, ok bool, err error) {
	before, ok, err := readText(s, sec.before)
	if !ok {
		return nil, nil, false, err
	}
	after, ok, err := readText(s, sec.after)
	return splitLines(before), splitLines(after), ok, err
}

func writeHunks(w *bufio.Writer, a, b []string) {
	write := func(sign byte, lines []string) {
		for _, line := range lines {
			_ = w.WriteByte(sign)
			_, _ = w.WriteString(line)
			if !strings.HasSuffix(line, "\n") {
				_, _ = w.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	for edits := diffLines(a, b); len(edits) > 0; {
		n := 1
		for n < len(edits) && edits[n].Start-edits[n-1].End <= 2*contextLines {
			n++
		}
		first, last := edits[0], edits[n-1]
		lead, trail := min(contextLines, first.Start), min(contextLines, len(a)-last.End)
		fmt.Fprintf(w, "@@ -%s +%s @@\n",
			span(first.Start-lead, last.End+trail), span(first.ReplStart-lead, last.ReplEnd+trail))
		at := first.Start - lead
		for _, e := range edits[:n] {
			write(' ', a[at:e.Start])
			write('-', a[e.Start:e.End])
			write('+', b[e.ReplStart:e.ReplEnd])
			at = e.End
		}
		write(' ', a[at:at+trail])
		edits = edits[n:]
	}
}

func span(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(end)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

func gitMode(e snapshot.Entry) string {
	switch {
	case e.Kind == snapshot.Link:
		return "120000"
	case e.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// quotePath quotes a path as git does, and also for a space, around which git cannot always read its own headers.
func quotePath(name string) string {
	var quoted []byte
	for _, c := range []byte(name) {
		switch i := strings.IndexByte("\a\b\t\n\v\f\r\"\\", c); {
		case i >= 0:
			quoted = append(quoted, '\\', `abtnvfr"\`[i])
		case c < ' ' || c > '~':
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	if len(quoted) == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + string(quoted) + `"`
}
