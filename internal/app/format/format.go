// Package format escapes text and formats numbers for display, the same at a terminal and in a report.
package format

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/nestbox/nestbox/agent"
)

// Safe shows as text whatever a terminal would obey: escape sequences, carriage returns, and the marks that
// reorder a line. Newlines and tabs stay.
func Safe(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		switch {
		case r == '\n', r == '\t':
			out.WriteRune(r)
		case unicode.IsControl(r):
			fmt.Fprintf(&out, `\x%02x`, r)
		case unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Plural counts a noun whose plural ends in s.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Count gives a number in a few characters, and nothing for 0.
func Count(n int) string {
	switch {
	case n == 0:
		return ""
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

// Spent gives the tokens, and the cost if it is known.
func Spent(usage agent.Usage) string {
	text := Plural(usage.TotalTokens, "token")
	if usage.Estimated {
		text = "about " + text
	}
	if usage.CachedTokens > 0 {
		text += fmt.Sprintf(" (%d cached)", usage.CachedTokens)
	}
	if usage.Priced {
		text += ", " + Money(usage.Cost)
	}
	return text
}

// Money gives a cost.
func Money(cost float64) string { return fmt.Sprintf("$%.4f", max(cost, 0)) }

// Took rounds a time in milliseconds.
func Took(ms int64) time.Duration {
	return (time.Duration(ms) * time.Millisecond).Round(100 * time.Millisecond)
}
