package report

import (
	"bytes"
	"errors"
	"io"
	"strings"
)

// Diff is a run's changes.
type Diff struct {
	Files []*File
	// Notes say what the diff lacks.
	Notes []string
	// Known is unset where the changes could not be read.
	Known bool
}

// File is one file's part of a patch.
type File struct {
	Name           string
	Added, Removed int
	Lines          []Line
}

// Line is a line of a patch. Class is "add", "del", "meta" or empty.
type Line struct{ Class, Text string }

var errDiffTooLarge = errors.New("the diff is too large for the page")

const dirMark = "# directory "

// DirHeading returns the line that comes before one directory's patch, among those of several. git passes over it.
func DirHeading(dir string) string { return dirMark + strings.ReplaceAll(dir, "\n", `\n`) + "\n" }

// AddDiff puts on the page what patch writes, in git's format. A patch that fails is a note on the page, and the
// returned error.
func (p *Page) AddDiff(patch func(io.Writer) error) error {
	var text head
	err := patch(&text)
	if err != nil && !errors.Is(err, errDiffTooLarge) {
		p.Diff.Notes = append(p.Diff.Notes, "There is no diff: "+err.Error())
		return err
	}
	p.Diff.Known = true
	if !p.Diff.parse(text.kept.String()) || err != nil {
		p.Diff.Notes = append(p.Diff.Notes, "The diff is cut short. `nestbox diff` prints all of it.")
	}
	return nil
}

// head keeps the beginning of a patch, and then stops its writer.
type head struct{ kept bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	n, _ := h.kept.Write(p[:min(len(p), maxDiffBytes-h.kept.Len())])
	if n < len(p) {
		return n, errDiffTooLarge
	}
	return n, nil
}

// parse reports whether all of the patch fitted.
func (d *Diff) parse(patch string) bool {
	var file *File
	inHunk, binary, count, dir := false, false, 0, ""
	for text := range strings.Lines(patch) {
		text = strings.TrimSuffix(text, "\n")
		class := "meta"
		names, begins := strings.CutPrefix(text, "diff --git ")
		switch {
		case strings.HasPrefix(text, dirMark):
			dir = strings.TrimPrefix(text, dirMark) + "/"
			continue
		case begins:
			file, inHunk, binary = &File{Name: dir + fileName(names)}, false, false
			d.Files = append(d.Files, file)
			continue
		case file == nil, binary:
			continue
		case strings.HasPrefix(text, "@@"):
			inHunk = true
		case inHunk && strings.HasPrefix(text, "+"):
			class, file.Added = "add", file.Added+1
		case inHunk && strings.HasPrefix(text, "-"):
			class, file.Removed = "del", file.Removed+1
		case inHunk:
			class = ""
		case text == "GIT binary patch":
			text, binary = "binary file", true
		case strings.HasPrefix(text, "index "), strings.HasPrefix(text, "--- "), strings.HasPrefix(text, "+++ "):
			continue
		}
		count++
		if count > maxDiffLines {
			return false
		}
		file.Lines = append(file.Lines, Line{class, text})
	}
	return true
}

// fileName shortens "a/NAME b/NAME" to NAME, in git's quotes if it has them. A rename keeps both names.
func fileName(names string) string {
	half := len(names) / 2
	before := strings.Replace(names[:half], "a/", "", 1)
	after := strings.Replace(names[min(half+1, len(names)):], "b/", "", 1)
	if before == after {
		return before
	}
	return names
}
