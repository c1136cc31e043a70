package patch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// These bound what a miss shows of the file.
const (
	maxShownLines = 24
	maxShownRunes = 200
	margin        = 2
)

// describeMiss says why a hunk fits nowhere from floor on, and shows the lines that come nearest.
func (e *editor) describeMiss(h *hunk, floor int) error {
	file, want := e.keysAt(typography), h.without(added)
	if len(file) == 0 {
		return errors.New("does not match, because the file is empty")
	}
	if places := e.find(typography, typography.keys(want), 0); len(places) > 0 {
		return fmt.Errorf("fits at line %s, but that is above its @@ line, which is line %d",
			listStarts(places), floor+1)
	}
	start := nearest(file, typography.keys(want))
	differs := 0
	for differs < len(want) && start+differs < len(file) && file[start+differs] == typography.key(want[differs]) {
		differs++
	}
	if differs == len(want) {
		return fmt.Errorf("overlaps lines that an earlier hunk changes, from line %d; make them one hunk", start+1)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "does not match. It expects this line:\n         %s\nThe nearest lines of the file are:",
		shown(want[differs]))
	first := max(start-margin, start+differs-maxShownLines/2, 0)
	for i := first; i < min(start+len(want)+margin, first+maxShownLines, len(file)); i++ {
		pointer := " "
		if i == start+differs {
			pointer = ">"
		}
		fmt.Fprintf(&text, "\n%s%6d  %s", pointer, i+1, shown(e.old.lines[i].text))
	}
	if slices.ContainsFunc(h.lines, func(l hunkLine) bool { return l.mark == added && isNotBlank(l.text) }) {
		if places := e.find(typography, typography.keys(h.without(removed)), 0); len(places) == 1 {
			fmt.Fprintf(&text, "\nThe hunk may be applied already: its result is at line %s.", listStarts(places))
		}
	}
	return errors.New(text.String())
}

// nearest returns the index from which the file's lines share the most with want. A rare word counts for more.
func nearest(file, want []string) int {
	const maxWanted, maxOccurrences = 50, 1000
	want = want[:min(len(want), maxWanted)]
	occurrences := map[string][]int{}
	for _, key := range want {
		for _, word := range wordsOf(key) {
			occurrences[word] = nil
		}
	}
	for i, key := range file {
		for _, word := range wordsOf(key) {
			if lines, wanted := occurrences[word]; wanted && len(lines) < maxOccurrences {
				occurrences[word] = append(lines, i)
			}
		}
	}
	scores := make([]float64, len(file))
	for offset, key := range want {
		for _, word := range wordsOf(key) {
			for _, i := range occurrences[word] {
				scores[max(i-offset, 0)] += 1 / float64(len(occurrences[word]))
			}
		}
	}
	return slices.Index(scores, slices.Max(scores))
}

// wordsOf returns the words of a line, and the line itself, each once.
func wordsOf(key string) []string {
	words := strings.FieldsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.Compact(slices.Sorted(slices.Values(append(words, key))))
}

func shown(text string) string {
	if runes := []rune(text); len(runes) > maxShownRunes {
		return string(runes[:maxShownRunes]) + "…"
	}
	return text
}
