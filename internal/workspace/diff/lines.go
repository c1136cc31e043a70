package diff

import (
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// edit replaces the lines from Start to End of one text by those from ReplStart to ReplEnd of another.
type edit = lcs.Diff

// exactEdits is how many differing lines lcs searches through. Beyond them its answer is right but coarse.
const exactEdits = 100

// splitLines keeps each line's end, so that joining the lines gives the text back.
func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

// diffLines returns the edits from a to b, in order and with an unchanged line between any two. Its search is
// bounded by a number of steps, so that a result never depends on a clock.
func diffLines(a, b []string) []edit {
	ids := map[string]rune{}
	var texts [2]marked
	var counts [][2]int32
	for side, lines := range [][]string{a, b} {
		texts[side] = marked{ids: make([]rune, len(lines)), changed: make([]bool, len(lines)+1)}
		for i, line := range lines {
			id, known := ids[line]
			if !known {
				id, counts = rune(len(counts)), append(counts, [2]int32{})
				ids[line] = id
			}
			texts[side].ids[i] = id
			counts[id][side]++
		}
	}
	// A line that one text alone has is changed for certain, and would only use up the search.
	var shared [2][]rune
	var positions [2][]int
	for side, text := range texts {
		for i, id := range text.ids {
			text.changed[i] = counts[id][1-side] == 0
			if !text.changed[i] {
				shared[side], positions[side] = append(shared[side], id), append(positions[side], i)
			}
		}
	}
	for _, e := range search(shared[0], shared[1], counts) {
		for _, i := range positions[0][e.Start:e.End] {
			texts[0].changed[i] = true
		}
		for _, i := range positions[1][e.ReplStart:e.ReplEnd] {
			texts[1].changed[i] = true
		}
	}
	texts[0].slide(texts[1])
	texts[1].slide(texts[0])
	var edits []edit
	for i, j := 0, 0; i <= len(a); i, j = i+1, j+1 {
		e := edit{Start: i, End: texts[0].runEnd(i), ReplStart: j, ReplEnd: texts[1].runEnd(j)}
		i, j = e.End, e.ReplEnd
		if e.Start < i || e.ReplStart < j {
			edits = append(edits, e)
		}
	}
	return edits
}

// search compares texts whole if they differ little, and otherwise piece by piece between their anchors.
func search(a, b []rune, counts [][2]int32) []edit {
	edits := lcs.DiffRunes(a, b)
	if added, deleted := countLines(edits); added+deleted < exactEdits {
		return edits
	}
	edits = nil
	i, j := 0, 0
	for _, at := range append(anchors(a, b, counts), [2]int{len(a), len(b)}) {
		if !slices.Equal(a[i:at[0]], b[j:at[1]]) {
			for _, e := range lcs.DiffRunes(a[i:at[0]], b[j:at[1]]) {
				edits = append(edits, edit{
					Start: i + e.Start, End: i + e.End, ReplStart: j + e.ReplStart, ReplEnd: j + e.ReplEnd,
				})
			}
		}
		i, j = at[0]+1, at[1]+1
	}
	return edits
}

// anchors returns the positions of the longest series of lines that occur once in each text, and in the same order, as
// in a patience diff.
func anchors(a, b []rune, counts [][2]int32) [][2]int {
	inB := make([]int, len(counts))
	for j, id := range b {
		inB[id] = j
	}
	// tails[n] is the line of a that ends the best series of n+1 lines so far.
	var tails []int
	previous := make([]int, len(a))
	for i, id := range a {
		if counts[id] != [2]int32{1, 1} {
			continue
		}
		n := sort.Search(len(tails), func(n int) bool { return inB[a[tails[n]]] > inB[id] })
		if n > 0 {
			previous[i] = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, 0)
		}
		tails[n] = i
	}
	series := make([][2]int, len(tails))
	for n := len(tails) - 1; n >= 0; n-- {
		if n < len(tails)-1 {
			tails[n] = previous[tails[n+1]]
		}
		series[n] = [2]int{tails[n], inB[a[tails[n]]]}
	}
	return series
}

func countLines(edits []edit) (added, deleted int) {
	for _, e := range edits {
		added, deleted = added+e.ReplEnd-e.ReplStart, deleted+e.End-e.Start
	}
	return added, deleted
}

// marked is a text whose lines are numbered by content. changed has one more element, which is false.
type marked struct {
	ids     []rune
	changed []bool
}

func (t marked) runEnd(i int) int {
	for t.changed[i] {
		i++
	}
	return i
}

// slide picks one position for a run of changed lines that repeated lines would allow in several: the last one opposite
// a change of the other text, or else the very last. An edit that both sides made then compares equal.
func (t marked) slide(other marked) {
	// faces[n] says whether the other text has changed lines after its first n unchanged ones.
	var faces []bool
	for j := 0; j < len(other.changed); j = other.runEnd(j) + 1 {
		faces = append(faces, other.changed[j])
	}
	for start, kept := 0, 0; start < len(t.ids); kept++ {
		end := t.runEnd(start)
		up := func() {
			start, end, kept = start-1, end-1, kept-1
			t.changed[start], t.changed[end] = true, false
			for start > 0 && t.changed[start-1] {
				start--
			}
		}
		facing := -1
		for size := 0; size != end-start; {
			size, facing = end-start, -1
			for start > 0 && t.ids[start-1] == t.ids[end-1] {
				up()
			}
			for {
				if faces[kept] {
					facing = end
				}
				if end == len(t.ids) || t.ids[start] != t.ids[end] {
					break
				}
				t.changed[start], t.changed[end] = false, true
				start, end, kept = start+1, t.runEnd(end), kept+1
			}
		}
		for facing >= 0 && end > facing {
			up()
		}
		start = end + 1
	}
}
