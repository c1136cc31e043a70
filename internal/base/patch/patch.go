// Package patch reads and applies patches as models and people write them: in OpenAI's apply_patch format, or as
// unified diffs. It finds a hunk by its content, so line numbers and counts may be wrong and white space may differ.
package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds a patch, and each file that it changes.
const MaxSize = 32 << 20

// Action is what an Edit does to its file.
type Action int

// The actions. Add also replaces a file that exists.
const (
	Update Action = iota
	Add
	Delete
)

// Edit is the part of a patch that is about one file.
type Edit struct {
	Action Action
	Path   string
	// MoveTo is the new path of an updated file, or "".
	MoveTo string

	// otherPaths are tried if there is no file at Path, since a unified diff can name a file in several ways.
	otherPaths []string
	// mode is the new mode that a git diff gives, or 0.
	mode  fs.FileMode
	hunks []*hunk
}

// hunk is one run of changes, with its context.
type hunk struct {
	// anchors are lines that come before it, each after the one before, such as a class and then a method.
	anchors []string
	// numbered says that the header gave start, the index of the hunk's first line in the old file.
	numbered bool
	start    int
	// atEnd says that it belongs at the end of the file.
	atEnd bool
	lines []hunkLine
}

// The marks of a hunk's lines.
const (
	kept    = ' '
	removed = '-'
	added   = '+'
)

type hunkLine struct {
	mark byte
	text string
	// crlf says that the patch spells out this line end, and unended that the line has none.
	crlf, unended bool
	// bare is set for an empty line of the patch, which may be context or only spacing.
	bare bool
}

// Parse reads a patch in either format.
func Parse(data []byte) ([]Edit, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the patch is over the limit of %d MiB; send it in parts", MaxSize>>20)
	}
	// Other bytes pass as they are, because they may be those of a file in another encoding.
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	end := lineSeparator(string(data))
	lines := strings.Split(strings.TrimSuffix(string(data), end), end)
	first := slices.IndexFunc(lines, func(line string) bool {
		return isMarker(strings.TrimSpace(line)) || strings.HasPrefix(line, "--- ") ||
			strings.HasPrefix(line, gitHeader)
	})
	if first < 0 {
		return nil, errors.New(`this is not a patch; begin with "*** Begin Patch", or give a unified diff with ` +
			`"--- FILE" and "+++ FILE" lines`)
	}
	// What is around the first header is around every line: the script's indentation, and the editor's line end.
	indent, crlf := indentOf(lines[first]), strings.HasSuffix(lines[first], "\r")
	for i, line := range lines {
		if crlf {
			line = strings.TrimSuffix(line, "\r")
		}
		lines[i] = strings.TrimPrefix(line, indent)
	}
	parse := parseUnified
	if isMarker(lines[first]) {
		parse = parseEnvelope
	}
	edits, err := parse(lines)
	if err == nil && len(edits) == 0 {
		err = errors.New("the patch names no file to change")
	}
	return edits, err
}

// newHunk reads a line that begins with "@@". It also returns the counts of old and new lines, if the line has them.
func newHunk(header string) (h *hunk, oldCount, newCount int) {
	text := strings.TrimSpace(strings.TrimLeft(header, "@"))
	if fields := strings.Fields(text); len(fields) >= 2 && fields[0][0] == '-' && fields[1][0] == '+' {
		start, oldCount, err := parseRange(fields[0][1:])
		_, newCount, _ = parseRange(strings.TrimRight(fields[1][1:], "@"))
		if oldCount > 0 {
			start--
		}
		return &hunk{numbered: err == nil, start: max(start, 0)}, oldCount, newCount
	}
	h = &hunk{}
	if text = strings.TrimSpace(strings.TrimSuffix(text, "@@")); strings.Trim(text, ".") != "" {
		h.anchors = []string{text}
	}
	return h, 0, 0
}

func parseRange(text string) (start, count int, err error) {
	first, length, counted := strings.Cut(text, ",")
	count = 1
	if counted {
		count, _ = strconv.Atoi(length)
	}
	start, err = strconv.Atoi(first)
	return start, count, err
}

// add reads a line of the hunk's body. One without a mark is context that has lost its space.
func (h *hunk) add(text string) {
	if strings.HasPrefix(text, `\ `) && len(h.lines) > 0 {
		h.lines[len(h.lines)-1].unended = true
		return
	}
	line := hunkLine{mark: kept, bare: text == ""}
	if hasMark(text) {
		line.mark, text = text[0], text[1:]
	}
	line.text, line.crlf = strings.CutSuffix(text, "\r")
	h.lines = append(h.lines, line)
}

func hasMark(text string) bool { return text != "" && strings.IndexByte(" -+", text[0]) >= 0 }

// dropSpacing removes the empty lines that only set the hunk off from what follows.
func (h *hunk) dropSpacing() {
	for len(h.lines) > 0 && h.lines[len(h.lines)-1].bare {
		h.lines = h.lines[:len(h.lines)-1]
	}
}

// without returns the texts of the old file's lines for added, and of the new file's for removed.
func (h *hunk) without(mark byte) (texts []string) {
	for _, line := range h.lines {
		if line.mark != mark {
			texts = append(texts, strings.TrimPrefix(line.text, byteOrderMark))
		}
	}
	return texts
}

func (h *hunk) changes() bool {
	return slices.ContainsFunc(h.lines, func(line hunkLine) bool { return line.mark != kept })
}

func indentOf(text string) string { return text[:len(text)-len(strings.TrimLeft(text, " \t"))] }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
