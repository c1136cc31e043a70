package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// addConversation takes the events of what the user does in a conversation besides giving tasks.
func (r *reader) addConversation(a *Agent, event journal.Event) {
	switch e := event.(type) {
	case *journal.Message:
		r.addMessage(a, "Message", e.Text, e.Additions, e.Images)
	case *journal.Note:
		// It follows the user's own command.
		for _, entry := range slices.Backward(a.Entries) {
			if c := entry.Command; c != nil && e.Output != "" {
				c.Output = cmp.Or(c.Output, r.long(e.Output))
				break
			}
		}
	case *journal.Revert:
		if e.Rewind {
			r.addText(a, "Rewound", fmt.Sprintf("to before turn %d", e.Turn))
		} else {
			r.addText(a, "Undone", fmt.Sprintf("turn %d", e.Turn))
		}
		r.addText(a, "Not taken back", strings.Join(e.Left, "\n"))
	case *journal.Setting:
		r.addText(a, "Setting", e.Name+": "+cmp.Or(e.Value, "none"))
	case *journal.History:
		if e.Reason == journal.HistoryCompacted || e.Reason == journal.HistoryCleared {
			r.addText(a, "Conversation", e.Reason)
		}
	}
}

func (r *reader) addMessage(a *Agent, label, text string, more journal.Additions, images []agent.Image) {
	r.addText(a, label, text)
	r.addText(a, "Skill", more.Skill)
	r.addText(a, "Attached", strings.Join(more.Files, "\n"))
	if pictures := r.addPictures(images); len(pictures) > 0 {
		a.Entries = append(a.Entries, &Entry{Label: "Attached", Pictures: pictures})
	}
}
