package run

import (
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
)

// Outcome is how a command ended.
type Outcome struct {
	container.Result
	// Refused tells the command's reader why it did not run, and is empty if it did.
	Refused string

	// started is unset for a command that never got as far as a container.
	started                  bool
	limitNotes, networkNotes []note
	// confined is set if the command had fewer rights than its agent, and blocked if it then asked for more.
	confined, blocked bool
}

// Notes tell the user of the limits that the command hit, and of the connections that it did not get.
func (o Outcome) Notes() []string { return forUser(o.obstacles()) }

func (o Outcome) obstacles() []note { return slices.Concat(o.limitNotes, o.networkNotes) }

// ConfinementNote returns a note for the model if the command seems to have been stopped by its low rating.
func (o Outcome) ConfinementNote(output string) string {
	if !o.confined || !o.blocked && !strings.Contains(strings.ToLower(output), "read-only file system") {
		return ""
	}
	return "this command was rated low, so it and its subagents had a read-only workspace and no network. " +
		`If it needs either, send it again with "risk_level": "medium", and the user will be asked`
}

// withNotes returns a command's output with each note on a line of its own. It is never empty.
func withNotes(output string, notes []string) string {
	if len(notes) == 0 {
		if strings.TrimSpace(output) == "" {
			return output + "(no output)"
		}
		return output
	}
	if output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	return output + "[" + strings.Join(notes, "]\n[") + "]"
}
