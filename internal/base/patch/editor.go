package patch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxMisses bounds the hunks of one file whose failure is described.
const maxMisses = 3

// editor applies the hunks of one file. All of them are found in the old text, so they may come in any order and share
// their context.
type editor struct {
	old text
	// keys holds the old lines as each tolerance compares them. It is filled as needed.
	keys [tolerances][]string
	// gone marks the old lines that are removed, and inserted holds the new ones by the old line that they precede.
	gone     []bool
	inserted map[int][]line
	// cursor is the end of the last hunk, and drift how far that was from where its header said.
	cursor, drift int
	// literalEnds is set if the patch spells out CRLF, so that a line without it means LF.
	literalEnds bool
	unended     bool
	notes       []string
	// guided is set after a hunk of only context, and doubt after one that could have gone elsewhere.
	guided bool
	doubt  *doubt
	misses []error
}

// applyHunks returns the new content of a file, with notes on hunks that could have been meant otherwise.
func applyHunks(old text, hunks []*hunk) (content []byte, notes []string, err error) {
	e := &editor{old: old, gone: make([]bool, len(old.lines)), inserted: map[int][]line{}, unended: old.unended()}
	for _, h := range hunks {
		e.literalEnds = e.literalEnds || slices.ContainsFunc(h.lines, func(l hunkLine) bool { return l.crlf })
	}
	for i, h := range hunks {
		name := fmt.Sprintf("hunk %d of %d", i+1, len(hunks))
		if err := e.apply(h, name); err != nil {
			e.misses, e.doubt = append(e.misses, fmt.Errorf("%s %w", name, err)), nil
		}
		e.guided = !h.changes()
	}
	e.settle(len(old.lines))
	return old.encode(e.lines()), e.notes, errors.Join(e.misses[:min(len(e.misses), maxMisses)]...)
}

func (e *editor) keysAt(t tolerance) []string {
	if e.keys[t] == nil {
		for _, l := range e.old.lines {
			e.keys[t] = append(e.keys[t], t.key(l.text))
		}
	}
	return e.keys[t]
}

func (e *editor) apply(h *hunk, name string) error {
	floor, lost := e.findAnchors(h.anchors)
	want := h.without(added)
	if len(want) == 0 {
		return e.insert(h, floor, lost)
	}
	for t := range tolerances {
		keys := t.keys(want)
		places := e.find(t, keys, floor)
		if len(places) == 0 {
			continue
		}
		p, sure, err := e.choose(h, places, lost)
		if err != nil {
			return err
		}
		if !sure {
			e.notes = append(e.notes, fmt.Sprintf("%s fits at lines %s, and was applied at line %d",
				name, listStarts(places), p.start+1))
		} else if t >= indentation {
			e.notes = append(e.notes, fmt.Sprintf("%s was applied at line %d, whose spacing or punctuation differs",
				name, p.start+1))
		}
		if lost == "" && len(h.anchors) > 0 {
			e.settle(floor)
		} else {
			e.settle(p.start)
		}
		e.doubt = e.doubtAbout(h, name, p, places, floor)
		e.change(h, t, keys, p)
		return nil
	}
	return e.describeMiss(h, floor)
}

// findAnchors returns the index of the last anchor's line, and the first anchor that is not in the file, if any.
func (e *editor) findAnchors(anchors []string) (floor int, lost string) {
	from, next := e.cursor, 0
	for _, anchor := range anchors {
		at := e.findAnchor(anchor, from, next)
		if at < 0 {
			return floor, anchor
		}
		floor, from, next = at, at+1, at+1
	}
	return floor, ""
}

// findAnchor prefers a whole line to a part of one, and a line after from to one after floor.
func (e *editor) findAnchor(anchor string, from, floor int) int {
	keys, anchor := e.keysAt(typography), typography.key(anchor)
	for _, fits := range []func(string) bool{
		func(key string) bool { return key == anchor },
		func(key string) bool { return strings.Contains(key, anchor) },
	} {
		for _, start := range []int{from, floor} {
			if at := slices.IndexFunc(keys[start:], fits); at >= 0 {
				return start + at
			}
		}
	}
	return -1
}

// find returns the places from floor on that no hunk has changed. A hunk may also begin above its anchor.
func (e *editor) find(t tolerance, want []string, floor int) (places []place) {
	file := e.keysAt(t)
	for start := max(floor-len(want)+1, 0); start < len(file); start++ {
		end, ok := t.align(file, want, start, nil)
		if ok && end > floor && !slices.Contains(e.gone[start:end], true) {
			places = append(places, place{start, end})
		}
	}
	return places
}

// choose picks one of the places at which a hunk fits. It is not sure of one that is only near the hunk's line number.
func (e *editor) choose(h *hunk, places []place, lostAnchor string) (p place, sure bool, err error) {
	last := places[len(places)-1]
	switch next := slices.IndexFunc(places, func(p place) bool { return p.start >= e.cursor }); {
	case len(places) == 1, h.atEnd && !slices.ContainsFunc(e.keysAt(exactly)[last.end:], isNotBlank):
		return last, true, nil
	case h.numbered:
		distance := func(p place) int { return max(p.start-h.start-e.drift, h.start+e.drift-p.start) }
		p = slices.MinFunc(places, func(a, b place) int { return cmp.Compare(distance(a), distance(b)) })
		return p, distance(p) == 0, nil
	case lostAnchor != "":
		return p, false, fmt.Errorf("fits at lines %s, and its @@ line %q is not in the file; add context",
			listStarts(places), lostAnchor)
	case next < 0:
		return p, false, fmt.Errorf("fits at lines %s, all above the hunk before it; "+
			"put the hunks in the file's order, or add context", listStarts(places))
	default:
		return places[next], true, nil
	}
}

func listStarts(places []place) string {
	const most = 5
	var numbers []string
	for _, p := range places[:min(len(places), most)] {
		numbers = append(numbers, fmt.Sprint(p.start+1))
	}
	if len(places) > most {
		numbers = append(numbers, "…")
	}
	return strings.Join(numbers, ", ")
}

// insert applies a hunk that has no old lines: at its number, below its anchor, or else at the end.
func (e *editor) insert(h *hunk, anchor int, lostAnchor string) error {
	at := len(e.old.lines)
	switch {
	case h.atEnd:
	case h.numbered:
		at = min(max(h.start+e.drift, 0), at)
	case lostAnchor != "":
		return fmt.Errorf("has no context, and its @@ line %q is not in the file", lostAnchor)
	case len(h.anchors) > 0:
		at = anchor + 1
		e.cursor = at
	}
	for _, l := range h.lines {
		e.add(at, l, l.text)
	}
	e.unended = e.unended || len(h.lines) > 0 && h.lines[len(h.lines)-1].unended
	return nil
}

// change applies a hunk at its place. Context stays as the file has it.
func (e *editor) change(h *hunk, t tolerance, want []string, p place) {
	oldLines := slices.DeleteFunc(slices.Clone(h.lines), func(l hunkLine) bool { return l.mark == added })
	paired, indent := map[int]int{}, reindenter{indents: map[string]string{}}
	t.align(e.keysAt(t), want, p.start, func(inHunk, inFile int) {
		paired[inHunk] = inFile
		if t >= indentation {
			indent.learn(oldLines[inHunk], e.old.lines[inFile].text)
		}
	})
	at, old := p.start, 0
	for _, l := range h.lines {
		if l.mark == added {
			e.add(at, l, indent.apply(l.text))
		} else {
			if inFile, ok := paired[old]; ok {
				// Blank lines that the hunk has left out between two removed lines go with them.
				for ; at <= inFile; at++ {
					e.gone[at] = l.mark == removed && (at == inFile || e.gone[at-1])
				}
			}
			old++
		}
		if l.unended && p.end == len(e.old.lines) {
			e.unended = l.mark != removed
		}
	}
	e.cursor = p.end
	if h.numbered {
		e.drift = p.start - h.start
	}
}

func (e *editor) add(at int, l hunkLine, text string) {
	end := e.old.endNear(at)
	if l.crlf {
		end = "\r\n"
	} else if e.literalEnds {
		end = "\n"
	}
	e.inserted[at] = append(e.inserted[at], line{text, end})
}

func (e *editor) lines() (lines []line) {
	for i, l := range e.old.lines {
		lines = append(lines, e.inserted[i]...)
		if !e.gone[i] {
			lines = append(lines, line{l.text, cmp.Or(l.end, e.old.endNear(i))})
		}
	}
	lines = append(lines, e.inserted[len(e.old.lines)]...)
	if e.unended && len(lines) > 0 {
		lines[len(lines)-1].end = ""
	}
	return lines
}
