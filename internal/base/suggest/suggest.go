// Package suggest finds the word that a mistyped one was meant to be.
package suggest

import (
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// Closest returns the candidate that word is a likely typo for, or "".
func Closest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, least := "", 3
	for _, candidate := range candidates {
		distance := smetrics.WagnerFischer(word, candidate, 1, 1, 1)
		// Two edits turn many a short word into another, so there they must be swapped letters.
		likely := distance <= 1 || len(candidate) > 5 || slices.Equal(letters(word), letters(candidate))
		if likely && distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

func letters(word string) []byte { return slices.Sorted(slices.Values([]byte(word))) }
