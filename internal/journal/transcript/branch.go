package transcript

import (
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
)

// addTips follows the branches that a run moves. Their moves are on record before anything else says so.
func (l *loader) addTips(e *journal.Refs) {
	for _, move := range e.Moves {
		name, isBranch := strings.CutPrefix(move.Ref, "refs/heads/")
		if !isBranch {
			continue
		}
		l.Tips[name] = move.New
		if l.Branch != nil && l.Branch.Name == name {
			l.Branch.Tip = move.New
		}
	}
}

// BranchIsDue reports whether the root has a branch that its last turn's work has not reached.
func (r *Run) BranchIsDue() bool { return r.Branch != nil && !r.Branch.Done }
