package tui

import (
	"fmt"
	"strconv"

	"github.com/nestbox/nestbox/internal/journal"
)

func dirStart(e *journal.DirStart) []string {
	if e.Earlier {
		return nil
	}
	var agents []string
	for _, index := range e.Tasks {
		agents = append(agents, "["+strconv.Itoa(index+1)+"]")
	}
	return []string{fmt.Sprintf("%s: run %s for %s", oneLine(e.Dir, 2*lineWidth), e.DirRun, listed(agents))}
}

func dirEnd(e *journal.DirEnd) []string {
	lines := changes(e.Changes(), false)
	for i, line := range lines {
		lines[i] = oneLine(e.Dir, 2*lineWidth) + ": " + line
	}
	return lines
}
