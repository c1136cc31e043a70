package diff

import (
	"slices"
	"strings"
)

// mergeLines is a three-way merge. As in git, edits of the two sides conflict when no unchanged line parts them,
// unless they come to the same text.
func mergeLines(base, ours, theirs []string) (merged string, ok bool) {
	sides := [2]side{{lines: ours, edits: diffLines(base, ours)}, {lines: theirs, edits: diffLines(base, theirs)}}
	var out []string
	done := 0
	for len(sides[0].edits)+len(sides[1].edits) > 0 {
		start := len(base)
		for _, s := range sides {
			if len(s.edits) > 0 {
				start = min(start, s.edits[0].Start)
			}
		}
		from := [2]int{start + sides[0].shift, start + sides[1].shift}
		end, edited := start, [2]bool{}
		for grew := true; grew; {
			grew = false
			for i := range sides {
				for s := &sides[i]; len(s.edits) > 0 && s.edits[0].Start <= end; s.edits = s.edits[1:] {
					end, s.shift = max(end, s.edits[0].End), s.edits[0].ReplEnd-s.edits[0].End
					edited[i], grew = true, true
				}
			}
		}
		text, other := ours[from[0]:end+sides[0].shift], theirs[from[1]:end+sides[1].shift]
		if !edited[0] {
			text = other
		} else if edited[1] && !slices.Equal(text, other) {
			return "", false
		}
		out, done = append(append(out, base[done:start]...), text...), end
	}
	return strings.Join(append(out, base[done:]...), ""), true
}

// side is one version of a text, with the edits that are still to be merged.
type side struct {
	lines []string
	edits []edit
	// shift is how many lines the edits so far have added.
	shift int
}
