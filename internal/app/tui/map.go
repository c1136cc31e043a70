package tui

import (
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
)

// notLanded stands in the summary for a task that succeeded, but whose turn to land never came.
const notLanded journal.Status = "not landed"

// mapProgress follows the tasks of one map.
type mapProgress struct {
	tasks int
	// finished holds indexes, since a retry or a later check can end a task again.
	finished map[int]bool
}

// add returns the lines for a task's record. It also corrects the status of the task's agent, since work that went well
// can still fail to land.
func (p *mapProgress) add(e *journal.MapTask, ended []agentTotals) []string {
	landingFailed := false
	for i, a := range slices.Backward(ended) {
		if a.id != e.Agent {
			continue
		}
		if a.status == journal.StatusOK || a.status == notLanded {
			ended[i].status, landingFailed = e.Status, e.Status != journal.StatusOK
		}
		if !e.Final && e.Status == journal.StatusOK {
			ended[i].status = notLanded
		}
		break
	}
	if !e.Final || p.finished == nil {
		return nil
	}
	p.finished[e.Index] = true
	line := fmt.Sprintf("%s (%d of %d done)", e.Status, len(p.finished), p.tasks)
	if landingFailed {
		line += ": " + oneLine(e.Error, 2*lineWidth)
	}
	return []string{line}
}
