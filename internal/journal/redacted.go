package journal

import (
	"slices"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
)

// noteRedactions marks the commands that a resume or a replay would take from an event, and that lose a secret on the
// way into it. The text alone cannot tell, since a command may hold redact.Mark as it was written.
func noteRedactions(event Event, redactor *redact.Redactor) {
	holdsSecret := func(text string) bool { return redactor.String(text) != text }
	switch e := event.(type) {
	case *MapStart:
		redacted := append([]int{}, e.Redacted...)
		for i, task := range e.Tasks {
			if holdsSecret(task) {
				redacted = append(redacted, i)
			}
		}
		slices.Sort(redacted)
		e.Redacted = slices.Compact(redacted)
	case *ModelReply:
		e.Redacted = slices.ContainsFunc(e.Message.Calls, func(c agent.Call) bool { return holdsSecret(c.Arguments) })
	}
}
