package tui

import (
	"strings"
	"unicode"
)

// shortestRepeat keeps answers such as "11" or "bye bye" as they are.
const shortestRepeat = 8

// Answer returns a model's answer for a person at a terminal: safe, and once if the model wrote it twice over.
func Answer(text string) string {
	whole := strings.TrimSpace(text)
	// Up to two characters of white space may stand between the copies.
	for gap := range 3 {
		half := (len(whole) - gap) / 2
		if (len(whole)-gap)%2 != 0 || half < shortestRepeat {
			continue
		}
		first := whole[:half]
		// Something that repeats more than twice was probably asked for.
		periodic := strings.Contains((first + whole[half:half+gap] + first)[1:len(whole)-1], first)
		twice := first == whole[half+gap:] && strings.TrimSpace(whole[half:half+gap]) == ""
		if twice && !periodic && strings.ContainsFunc(first, unicode.IsLetter) {
			return Safe(first)
		}
	}
	return Safe(text)
}
