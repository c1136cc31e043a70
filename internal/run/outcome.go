package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/container"
)

// Outcome is how a command ended.
type Outcome struct {
	container.Result
	// Refused says why the command did not run, and is empty if it did.
	Refused string

	// started is unset for a command that never got as far as a container.
	started                  bool
	limitNotes, networkNotes []string
	// confined is set if the command had fewer rights than its agent, and blocked if it then asked for more.
	confined, blocked bool
}

// Notes describe the limits that the command hit, and the connections that it did not get.
func (o Outcome) Notes() []string { return slices.Concat(o.limitNotes, o.networkNotes) }

// ConfinementNote returns a note for the model if the command seems to have been stopped by its low rating.
func (o Outcome) ConfinementNote(output string) string {
	if !o.confined || !o.blocked && !strings.Contains(strings.ToLower(output), "read-only file system") {
		return ""
	}
	return "this command was rated low, so it and its subagents had a read-only workspace and no network. " +
		`If it needs either, send it again with "risk_level": "medium", and the user will be asked`
}

// Limits bound one command. A value that is not positive is no limit.
type Limits struct {
	container.Limits
	// Timeout bounds the command, and AgentWait the time that it may spend besides on waiting for subagents.
	Timeout, AgentWait time.Duration
	MaxOutput          int64
}

// describe says of each limit that was hit what it is, and how to raise it.
func (l Limits) describe(hit []container.Limit) []string {
	size := func(bytes int64) string { return units.BytesSize(float64(bytes)) }
	var notes []string
	for _, limit := range hit {
		var note string
		switch limit {
		case container.LimitMemory:
			note = fmt.Sprintf("memory limit of %s reached, and a process was killed; --memory raises it",
				size(l.Memory))
		case container.LimitPIDs:
			note = fmt.Sprintf("process limit of %d reached, and a process or thread could not start; "+
				"--pids raises it", l.PIDs)
		case container.LimitTime:
			note = fmt.Sprintf("timed out after %v; --timeout raises the limit, "+
				"and --agent-wait the time allowed for subagents", l.Timeout)
		case container.LimitDisk:
			note = "disk limit of " + size(l.Disk) + " written reached; --disk raises it"
		case container.LimitOutput:
			note = "output limit of " + size(l.MaxOutput) + " reached; send the output to a file, " +
				"or the user can raise --max-output"
		case container.LimitDiskFull:
			note = "disk limit: the disk is nearly full, and this command was writing the most; " +
				"free some space, since --disk cannot raise this"
		}
		notes = append(notes, note)
	}
	return notes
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
