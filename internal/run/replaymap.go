package run

import (
	"fmt"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

// MapReplay has a recording take the model's place for the tasks of a map. A nil MapReplay does nothing.
type MapReplay struct {
	recording *transcript.Run
	whole     replayer
}

// ReplayMap returns the MapReplay of a recording that has a map.
func (s *Supervisor) ReplayMap(recording *transcript.Run) *MapReplay {
	return &MapReplay{recording, replayer{log: s.Log, differences: new(atomic.Int64)}}
}

// Task returns t with the recorded replies of the map's task at an index, or those of its retry.
func (r *MapReplay) Task(index int, retry bool, t Task) Task {
	if r != nil {
		t.replay, t.occurrence = r.whole.model(r.recording.PlayRow(index, retry)).replay, 1
	}
	return t
}

// Compare records where a task's end differs from the recorded one.
func (r *MapReplay) Compare(agent string, got *journal.MapTask) {
	if r == nil || !got.Final {
		return
	}
	a, difference := &Agent{ID: agent}, &journal.Difference{}
	switch want := r.recording.RowEnd(got.Index); {
	case want == nil:
		return
	case want.Status != got.Status:
		difference.What, difference.Recorded, difference.Got = "status", string(want.Status), string(got.Status)
	case want.Answer != got.Answer:
		difference.What, difference.Recorded, difference.Got = "answer", want.Answer, got.Answer
	default:
		return
	}
	difference.What = fmt.Sprintf("the %s of task %d", difference.What, got.Index+1)
	r.whole.record(a, difference)
}

// Err returns an error if any result has differed from the recorded one.
func (r *MapReplay) Err() error {
	if r == nil {
		return nil
	}
	return r.whole.err()
}
