package truncate

import (
	"fmt"
	"strings"
)

// List joins the first 20 items for a message, and counts the rest.
func List(items []string) string {
	const most = 20
	text := strings.Join(items[:min(len(items), most)], ", ")
	if len(items) > most {
		text += fmt.Sprintf(" and %d more", len(items)-most)
	}
	return text
}

// Beginning returns the first 300 bytes of a text, with an ellipsis if there were more.
func Beginning(text string) string {
	const most = 300
	text = strings.TrimSpace(text)
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}
