package patch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The markers of OpenAI's format, each of which follows "***" on a line of its own.
const (
	beginPatch = "begin patch"
	endPatch   = "end patch"
	addFile    = "add file"
	deleteFile = "delete file"
	updateFile = "update file"
	moveTo     = "move to"
	endOfFile  = "end of file"
)

// markerOf returns the marker that a line is and its path, or "".
func markerOf(line string) (marker, path string) {
	rest, ok := strings.CutPrefix(line, "***")
	if !ok {
		return "", ""
	}
	marker, path, _ = strings.Cut(strings.TrimSuffix(strings.TrimSpace(rest), "***"), ":")
	marker = strings.ToLower(strings.TrimSpace(marker))
	if !slices.Contains([]string{beginPatch, endPatch, addFile, deleteFile, updateFile, moveTo, endOfFile}, marker) {
		return "", ""
	}
	return marker, strings.TrimSpace(path)
}

func isMarker(line string) bool {
	marker, _ := markerOf(line)
	return marker != ""
}

// parseEnvelope reads OpenAI's format. It passes over text before and after a patch, such as a code fence.
func parseEnvelope(lines []string) (edits []Edit, err error) {
	// After the lines of a new file, models are apt to give the last marker a "+" too.
	if last := len(lines) - 1; lines[last] == "+*** End Patch" {
		lines[last] = lines[last][1:]
	}
	open := false
	for at := 0; at < len(lines); {
		marker, path := markerOf(lines[at])
		body := untilNextFile(lines[at+1:])
		switch {
		case marker == beginPatch && slices.ContainsFunc(body, isNotBlank):
			// A unified diff in the envelope.
			inner, err := parseUnified(body)
			if err != nil || len(inner) == 0 {
				return nil, errors.Join(err, fmt.Errorf(`line %d: "*** Begin Patch" must be followed by `+
					`"*** Update File: PATH", "*** Add File: PATH" or "*** Delete File: PATH"`, at+1))
			}
			open, edits = true, append(edits, inner...)
		case marker == beginPatch:
			open = true
		case marker == endPatch:
			open = false
			if slices.ContainsFunc(body, isHunkHeader) {
				return nil, fmt.Errorf(`line %d: a hunk follows "*** End Patch"; put that line last`, at+1)
			}
		case startsFile(marker):
			edit, err := parseFile(marker, path, body)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", at+1, err)
			}
			edits = append(edits, edit)
		}
		at += 1 + len(body)
	}
	if open {
		return nil, errors.New(`the patch has no "*** End Patch", so it may be cut short; end it with that line`)
	}
	return edits, nil
}

func startsFile(marker string) bool {
	return marker == addFile || marker == deleteFile || marker == updateFile
}

func isNotBlank(line string) bool { return !isBlank(line) }

func isHunkHeader(line string) bool { return strings.HasPrefix(line, "@@") }

func untilNextFile(lines []string) []string {
	for i, line := range lines {
		if marker, _ := markerOf(line); startsFile(marker) || marker == beginPatch || marker == endPatch {
			return lines[:i]
		}
	}
	return lines
}

func parseFile(marker, path string, body []string) (Edit, error) {
	switch {
	case path == "":
		return Edit{}, errors.New("the path is missing after the colon")
	case marker == addFile:
		return Edit{Action: Add, Path: path, hunks: []*hunk{parseContent(body)}}, nil
	case marker == deleteFile:
		return Edit{Action: Delete, Path: path}, nil
	}
	return parseUpdate(path, body)
}

// parseContent reads the lines of a new file. If one of them has no "+", it is taken as it stands.
func parseContent(body []string) *hunk {
	if len(body) > 0 && isHunkHeader(body[0]) {
		body = body[1:]
	}
	h := &hunk{}
	for _, line := range body {
		switch {
		case isMarker(line):
		case line == "", line[0] == added, strings.HasPrefix(line, `\ No newline`):
			h.add(line)
		default:
			h.add("+" + line)
		}
	}
	h.dropSpacing()
	for i := range h.lines {
		h.lines[i].mark = added
	}
	return h
}

func parseUpdate(path string, body []string) (Edit, error) {
	edit, h := Edit{Path: path}, &hunk{}
	endHunk := func(next *hunk) {
		h.dropSpacing()
		if len(h.lines) > 0 {
			edit.hunks = append(edit.hunks, h)
		} else {
			next.anchors = append(h.anchors, next.anchors...)
		}
		h = next
	}
	for i := 0; i < len(body); i++ {
		switch marker, target := markerOf(body[i]); {
		case marker == moveTo:
			edit.MoveTo = target
		case marker == endOfFile:
			h.atEnd = true
			endHunk(&hunk{})
		case i == 0 && startsDiff(body):
			i++
		case isHunkHeader(body[i]):
			next, _, _ := newHunk(body[i])
			endHunk(next)
		default:
			h.add(body[i])
		}
	}
	endHunk(&hunk{})
	if edit.MoveTo == "" && !slices.ContainsFunc(edit.hunks, (*hunk).changes) {
		return edit, fmt.Errorf(
			`the update of %s changes nothing; begin removed lines with "-" and added lines with "+"`, path)
	}
	return edit, nil
}
