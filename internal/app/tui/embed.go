package tui

import (
	"time"

	"github.com/nestbox/nestbox/internal/journal"
)

// Tree is the live tree for a caller that draws the screen itself. It is not safe for concurrent use.
type Tree struct{ tree *agentTree }

// NewTree returns the Tree of a run that has no events yet.
func NewTree() *Tree { return &Tree{newAgentTree()} }

// Add takes the run's next event.
func (t *Tree) Add(event journal.Event) { t.tree.add(event) }

// AddText takes the next piece of the root's reply.
func (t *Tree) AddText(delta string) { t.tree.addText(delta) }

// Frame returns the rows to show. It has the totals only if there are rows below the root's.
func (t *Tree) Frame(columns, rows int, colour bool, now time.Time) []string {
	lines := t.tree.frame(window{columns, rows, colour}, now)
	if len(lines) > 0 && len(t.tree.run.Root.Children) == 0 {
		return lines[:len(lines)-1]
	}
	return lines
}
