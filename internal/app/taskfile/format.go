package taskfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	starts := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }
	switch {
	case err != nil:
		return "", err
	case starts("PK\x03\x04"), starts("\xD0\xCF\x11\xE0"):
		return "", errors.New(
			`this is a workbook or an archive (.xlsx, .xls, .ods, .zip), not text; save the sheet as "CSV UTF-8"`)
	case starts("\x1F\x8B"):
		return "", errors.New("this is compressed with gzip; pipe it through zcat, and give - as the file")
	case starts(`{\rtf`), starts("%PDF-"):
		return "", errors.New("this is an RTF or PDF document; save it as plain text")
	case len(data) > MaxBytes:
		return "", fmt.Errorf("the file is over the limit of %d MiB; split it", MaxBytes>>20)
	}
	text, err := textfile.Decode(data)
	// Files that were joined have a byte order mark each, and DOS tools end a file with Ctrl-Z.
	return strings.ReplaceAll(strings.TrimRight(text, "\x1A"), "\n\uFEFF", "\n"), err
}

// reader returns the reader that the options name, or nil if they name none.
func (l *list) reader() (func(text string) error, error) {
	format := strings.ToLower(l.Format)
	if format == "" {
		format = strings.TrimPrefix(strings.ToLower(filepath.Ext(l.Name)), ".")
	}
	switch format {
	case "lines":
		return l.readLines, nil
	case "jsonl", "ndjson", "json":
		return l.readJSON, nil
	case "csv", "tsv":
		return l.readTable, nil
	}
	if l.Format != "" {
		return nil, fmt.Errorf("%q is not a format; give lines, jsonl or csv", l.Format)
	}
	return nil, nil
}

// guess chooses a reader by the content, or says why it cannot.
func (l *list) guess(text string) (func(text string) error, error) {
	if startsLikeJSON(trim(text)) {
		return l.readJSON, nil
	}
	if table, err := l.isTable(text); table || err != nil {
		return l.readTable, err
	}
	for line := range strings.Lines(text) {
		line = trim(line)
		if line != "" && (line[0] != '"' || !json.Valid([]byte(line))) {
			return l.readLines, l.checkNoRemarks(text)
		}
	}
	return l.readJSON, nil
}

// startsLikeJSON is true for invalid JSON too, so that a typo in a JSON file gives an error and not a task for each of
// its lines.
func startsLikeJSON(text string) bool {
	inner := strings.TrimSpace(strings.TrimLeft(text, "[ \t\n"))
	rest, isObject := strings.CutPrefix(inner, "{")
	if isObject && strings.HasPrefix(trim(rest), `"`) && strings.Contains(rest, `":`) {
		return true
	}
	first, _, _ := strings.Cut(text, "\n")
	return strings.HasPrefix(text, `["`) || first == "[" || strings.HasPrefix(text, "[") && json.Valid([]byte(text))
}
