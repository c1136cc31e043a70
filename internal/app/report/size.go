package report

import (
	"html/template"
	"io"
	"strings"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/base/truncate"
)

// These bound the page, so that a browser opens that of any run.
const (
	// maxItems is for agents and their steps together.
	maxItems, maxConnections, maxWarnings = 10_000, 2000, 100
	// longText, shortText and oneLine are characters.
	longText, shortText, oneLine = 20_000, 200, 160
	// textRoom is the bytes of the page that long texts may take. After that they are short.
	textRoom = 8 << 20
	// The diff's bounds are bytes and lines of the patch.
	maxDiffBytes, maxDiffLines = 2 << 20, 30_000
)

// quota counts what the page holds so far.
type quota struct {
	items, leftOut, bytes int
}

// admit reports whether one more item fits.
func (q *quota) admit() bool {
	if q.items == maxItems {
		q.leftOut++
		return false
	}
	q.items++
	return true
}

func (q *quota) full() bool { return q.bytes > textRoom }

// long keeps both ends of a text.
func (q *quota) long(text string) string {
	limit := longText
	if q.full() {
		limit = shortText
	}
	kept := truncate.New(limit)
	_, _ = io.WriteString(kept, strings.TrimRight(text, "\n"))
	text = kept.String()
	// A template escapes "+" too.
	q.bytes += len(template.HTMLEscapeString(format.Safe(text))) + len("#43;")*strings.Count(text, "+")
	return text
}

// line keeps the beginning of a text, on one line.
func line(text string) string {
	runes := []rune(strings.Join(strings.Fields(text[:min(len(text), 8*oneLine)]), " "))
	if len(runes) > oneLine {
		return string(runes[:oneLine-1]) + "…"
	}
	return string(runes)
}
