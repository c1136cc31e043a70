package tui

import (
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
)

// claims holds each agent's last answer, so that it can be shown before its check.
type claims map[string]claim

type claim struct {
	line  string
	shown bool
}

// add returns the answer to show before an event, if any, and whether it has been shown before.
func (c claims) add(event journal.Event) (lines []string, wasShown bool) {
	agent := event.Head().Agent
	last, checking := c[agent], false
	switch e := event.(type) {
	case *journal.ModelReply:
		delete(c, agent)
		if len(e.Message.Calls) == 0 {
			c[agent] = claim{line: oneLine(e.Message.Text, lineWidth)}
		}
	case *journal.AgentEnd:
		delete(c, agent)
	case *journal.CommandStart:
		checking = e.Check
	case *journal.CheckResult:
		checking = true
	}
	if checking && !last.shown && last.line != "" {
		c[agent], lines = claim{shown: true}, []string{last.line}
	}
	return lines, last.shown
}

// checkResult returns the verdict on an answer, after the end of the output if it is a failure.
func checkResult(e *journal.CheckResult) []string {
	name := "check"
	if e.Try > 0 {
		name = fmt.Sprintf("check %d of %d", e.Try, e.Tries)
	}
	if e.Passed {
		return []string{name + ": passed"}
	}
	const shown = 6
	var lines []string
	for line := range strings.Lines(strings.TrimRight(e.Output, "\n")) {
		lines = append(lines, "  "+shorten(strings.TrimRight(line, "\n"), lineWidth))
	}
	return append(lines[max(len(lines)-shown, 0):], name+": failed, since "+oneLine(e.Reason, 2*lineWidth))
}

func restored(e *journal.Restored) string {
	paths := listed(e.Paths)
	if e.Count > len(e.Paths) {
		paths = fmt.Sprintf("%d files, such as %s", e.Count, listed(e.Paths[:min(len(e.Paths), 3)]))
	}
	if e.Ignored {
		return "removed new ignored files from the protected paths: " + paths
	}
	return "the agent changed protected paths, which are put back: " + paths
}
