package diff

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxFileText and maxAllText bound the bytes that Describe returns of one file's two versions, and of all.
const (
	maxFileText = 2 << 20
	maxAllText  = 32 << 20
)

// File is the change to one file, for a display. orchestrator.FileChange has the same fields, and describes them.
type File struct {
	Path, Status    string
	Added, Deleted  int
	Old, New, Patch string
	Omitted         string
}

// Describe returns each changed file and link. hide is as in WritePatch. Every text goes through redact before it is
// cut into lines.
func Describe(
	s *snapshot.Store, changes []snapshot.Change, hide func(path string) bool, redact func(string) string,
) (files []File, err error) {
	secret, room := secrets(changes, hide), int64(maxAllText)
	for _, c := range changes {
		c.Before, c.After = withoutDir(c.Before), withoutDir(c.After)
		if c.Before == c.After {
			continue
		}
		file, size := File{Path: c.Path, Status: "changed"}, c.Before.Size+c.After.Size
		if c.Before.Kind == snapshot.Absent {
			file.Status = "added"
		} else if c.After.Kind == snapshot.Absent {
			file.Status = "deleted"
		}
		switch {
		case secret(c):
			file.Omitted = "secret"
		case size > min(maxFileText, room) || !stored(s, c):
			file.Omitted = "too large"
		default:
			room -= size
			if err := file.read(s, c, redact); err != nil {
				return nil, err
			}
		}
		files = append(files, file)
	}
	return files, nil
}

func (f *File) read(s *snapshot.Store, c snapshot.Change, redact func(string) string) error {
	a, b, isText, err := readLines(s, section{before: c.Before, after: c.After})
	if !isText {
		f.Omitted = "binary"
		return err
	}
	f.Old, f.New = redact(strings.Join(a, "")), redact(strings.Join(b, ""))
	a, b = splitLines(f.Old), splitLines(f.New)
	f.Added, f.Deleted = countLines(diffLines(a, b))

	var patch strings.Builder
	w := bufio.NewWriter(&patch)
	from, to := writeHeader(w, section{c.Path, c.Path, c.Before, c.After})
	if f.Old != f.New {
		fmt.Fprintf(w, "--- %s\n+++ %s\n", from, to)
		writeHunks(w, a, b)
	}
	err = w.Flush()
	f.Patch = patch.String()
	return err
}
