package patch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

const (
	gitHeader = "diff --git "
	noFile    = "/dev/null"
)

// parseUnified reads the output of diff -u, git diff or git format-patch, and passes over the text around it.
func parseUnified(lines []string) (edits []Edit, err error) {
	var file *diffFile
	var files []*diffFile
	for at := 0; at < len(lines); at++ {
		switch line := lines[at]; {
		case strings.HasPrefix(line, gitHeader):
			file = &diffFile{git: true}
			file.from, file.to = gitNames(strings.TrimPrefix(line, gitHeader))
			files = append(files, file)
		case startsDiff(lines[at:]):
			if file == nil || len(file.hunks) > 0 || !file.git {
				file = &diffFile{}
				files = append(files, file)
			}
			file.from, file.to = fileName(line[4:]), fileName(lines[at+1][4:])
			at++
		case isHunkHeader(line) && file == nil:
			err = errors.New(`a hunk needs the lines "--- FILE" and "+++ FILE" before it`)
		case isHunkHeader(line):
			at += file.addHunk(lines[at:])
		case strings.HasPrefix(line, "Binary files "), line == "GIT binary patch":
			err = errors.New("binary files cannot be patched; use git apply, or copy the file")
		case file != nil && len(file.hunks) == 0:
			err = file.addHeader(line)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", at+1, err)
		}
	}
	for _, file := range files {
		edit := file.edit()
		if edit.Path == "" || edit.Action == Update && len(edit.hunks) == 0 && edit.MoveTo == "" && edit.mode == 0 {
			return nil, fmt.Errorf(`the diff of %q has no hunk; give "--- FILE", "+++ FILE" and then "@@"`, edit.Path)
		}
		edits = append(edits, edit)
	}
	return edits, nil
}

// startsDiff reports whether lines begin with a file's two names and a hunk.
func startsDiff(lines []string) bool {
	return len(lines) > 2 && strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ") &&
		isHunkHeader(lines[2])
}

// diffFile is one file's part of a unified diff.
type diffFile struct {
	Edit
	git bool
	// from and to are the names as they are written, with any prefix.
	from, to string
}

func (f *diffFile) edit() Edit {
	e := f.Edit
	if f.from == noFile {
		e.Action, f.from = Add, "a/"
	} else if f.to == noFile {
		e.Action, f.to = Delete, "b/"
	}
	name := f.to
	if e.Action == Delete {
		name = f.from
	}
	_, below, _ := strings.Cut(name, "/")
	switch {
	case e.Path != "":
	case strings.HasPrefix(f.from, "a/") && strings.HasPrefix(f.to, "b/"):
		e.Path = name
		if strings.HasPrefix(name, "a/") || strings.HasPrefix(name, "b/") {
			e.Path = below
		}
		if e.Action == Update && f.from[2:] != e.Path {
			e.Path, e.MoveTo = f.from[2:], e.Path
		}
	case e.Action == Update:
		// As from `diff -u x.orig x`, `diff -u x x.new` and `diff -ru old new`.
		e.Path, e.otherPaths = name, []string{f.from}
		if _, alsoBelow, _ := strings.Cut(f.from, "/"); below == alsoBelow && f.from != f.to {
			e.otherPaths = []string{below, f.from}
		}
	default:
		e.Path = name
	}
	return e
}

// addHeader reads one of git's extended header lines.
func (f *diffFile) addHeader(line string) error {
	if strings.HasPrefix(line, "copy from ") {
		return errors.New("a patch cannot copy a file; use cp, and patch the copy")
	}
	if name, ok := strings.CutPrefix(line, "rename from "); ok {
		f.Path = fileName(name)
	}
	if name, ok := strings.CutPrefix(line, "rename to "); ok {
		f.MoveTo = fileName(name)
	}
	switch what, mode, _ := strings.Cut(line, " mode "); what {
	case "deleted file":
		f.Action = Delete
	case "new file", "new":
		if what == "new file" {
			f.Action = Add
		}
		bits, err := strconv.ParseUint(strings.TrimSpace(mode), 8, 32)
		if err != nil || bits&^0o777 != 0o100000 {
			return fmt.Errorf("mode %s is not that of a regular file; use git apply for links and submodules", mode)
		}
		f.mode = fs.FileMode(bits).Perm()
	}
	return nil
}

// addHunk reads the hunk that lines begin with, and returns the length of its body. The header's counts are often
// wrong, so they only help to tell the body from text that follows it.
func (f *diffFile) addHunk(lines []string) int {
	h, oldLeft, newLeft := newHunk(lines[0])
	body := lines[1:]
	for i, line := range body {
		if isHunkHeader(line) || strings.HasPrefix(line, "diff -") || startsDiff(body[i:]) {
			body = body[:i]
			break
		}
	}
	lastChange := -1
	for i, line := range body {
		if hasMark(line) && line[0] != kept {
			lastChange = i
		}
	}
	for i, line := range body {
		complete := h.numbered && oldLeft == 0 && newLeft == 0
		prose := i > lastChange && line != "" && !hasMark(line) && line[0] != '\\'
		if complete && (line == "-- " || prose) || prose && strings.HasPrefix(line, "```") {
			break
		}
		h.add(line)
		if !strings.HasPrefix(line, "+") && !strings.HasPrefix(line, `\`) {
			oldLeft--
		}
		if !strings.HasPrefix(line, "-") && !strings.HasPrefix(line, `\`) {
			newLeft--
		}
	}
	h.dropSpacing()
	if len(h.lines) > 0 {
		h.atEnd = slices.ContainsFunc(h.lines, func(line hunkLine) bool { return line.unended })
		f.hunks = append(f.hunks, h)
	}
	return len(body)
}

// fileName takes off the time that diff adds, and git's quoting.
func fileName(text string) string {
	name, _, _ := strings.Cut(text, "\t")
	name = strings.TrimSpace(name)
	unquoted, _ := strconv.Unquote(name)
	return cmp.Or(unquoted, name)
}

// gitNames splits the names of a git header. They may hold spaces, but unless a rename follows they have one length.
func gitNames(names string) (from, to string) {
	return fileName(names[:len(names)/2]), fileName(names[len(names)/2:])
}
