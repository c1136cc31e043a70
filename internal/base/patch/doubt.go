package patch

import (
	"fmt"
	"slices"
	"strings"
)

// doubt is about a hunk without a line number that was put at the first of several places. OpenAI's format has hunks in
// the file's order, each with enough context to tell where it goes. So the doubt ends if the next hunk leaves no room
// for the rival place, and otherwise the patch fails: a guess could change the wrong code and still look like success.
type doubt struct {
	chosen, rival place
	err           error
}

// doubtAbout returns nil unless a hunk could as well go at a later one of its places. floor is the line of its last
// anchor. Below an anchor the first place is meant, unless the anchors come again before a later one.
func (e *editor) doubtAbout(h *hunk, name string, chosen place, places []place, floor int) *doubt {
	// A hunk of only context is an anchor for the next.
	guided := e.guided && len(h.anchors) == 0
	if h.numbered || guided || !h.changes() {
		return nil
	}
	for _, rival := range places {
		if rival.end > chosen.end && e.repeats(h.anchors, floor+1, rival.end) {
			return &doubt{chosen, rival, fmt.Errorf("%s fits at lines %s; add context that only one of them has, "+
				"or an @@ line that names its function or class", name, listStarts(places))}
		}
	}
	return nil
}

// repeats reports whether the anchors are all found, in their order, between two indexes.
func (e *editor) repeats(anchors []string, from, to int) bool {
	for _, anchor := range anchors {
		keys, anchor := e.keysAt(typography), typography.key(anchor)
		whole := slices.Contains(keys, anchor)
		at := slices.IndexFunc(keys[min(from, to):to], func(key string) bool {
			return key == anchor || !whole && strings.Contains(key, anchor)
		})
		if at < 0 {
			return false
		}
		from += at + 1
	}
	return true
}

// settle ends the doubt about the last hunk, given the index of the line at which the next begins.
func (e *editor) settle(next int) {
	if d := e.doubt; d != nil && (next <= d.chosen.start || d.rival.start < next) {
		e.misses = append(e.misses, d.err)
	}
	e.doubt = nil
}
