package journal

import (
	"slices"
	"strings"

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
			row := e.Row(i)
			if holdsSecret(task) || slices.ContainsFunc(e.terms(row), holdsSecret) {
				redacted = append(redacted, i)
			}
		}
		slices.Sort(redacted)
		e.Redacted = slices.Compact(redacted)
	case *ModelReply:
		e.Redacted = slices.ContainsFunc(e.Message.Calls, func(c agent.Call) bool { return holdsSecret(c.Arguments) })
	}
}

// terms returns the texts besides its own that decide what becomes of a task.
func (m *MapStart) terms(row MapRow) []string {
	terms := append([]string{row.Until, row.Branch}, row.Protect...)
	if m.Check != nil {
		terms = append(append(terms, m.Check.Until, m.Check.Schema), m.Check.Protect...)
	}
	return terms
}

// LacksTerms reports whether a task's check, protected paths or branch held a secret.
func (m *MapStart) LacksTerms(index int) bool {
	marked := func(text string) bool { return strings.Contains(text, redact.Mark) }
	return slices.Contains(m.Redacted, index) && slices.ContainsFunc(m.terms(m.Row(index)), marked)
}
