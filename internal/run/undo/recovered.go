package undo

import (
	"math"

	"github.com/nestbox/nestbox/internal/journal"
)

// addRecovered adds what was recovered after the run was over, as if the run had secured it at its end.
func (r *Record) addRecovered() error {
	turnBegan := 0
	for _, s := range r.snapshots {
		if s.At == journal.AtStart {
			turnBegan = s.Step
		}
	}
	for event, err := range journal.Addenda(journal.Path(r.state, r.Start.Run)) {
		if err != nil {
			return err
		}
		switch e := event.(type) {
		case *journal.Refs:
			r.refs = append(r.refs, stepRefs{e, turnBegan, math.MaxInt})
		case *journal.Changes:
			if e.Fate == journal.FateKept {
				r.kept[e.Agent] = e
			}
			if e.Fate == journal.FateKept && e.Agent == journal.Root {
				r.Count += e.Added + e.Changed + e.Deleted
			}
		}
	}
	return nil
}
