// Package transcript reads a journal back as a tree of agents, to resume it or to play it again.
package transcript

import (
	"errors"
	"fmt"
	"os"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// Run is a run as its journal tells it. A file may come from anywhere, so nothing in it gives any rights.
type Run struct {
	Start *journal.RunStart
	// Turns are the root's.
	Turns []*Turn
	// FirstState is where the root started, and State where it was last.
	FirstState, State journal.State
	// Kept is the last change set of a review.
	Kept *journal.Changes
	// Map is set for a fan-out, and Tasks holds the last word on each of its tasks whose work is over.
	Map   *journal.MapStart
	Tasks map[int]*journal.MapTask
	// earlier is the root's history up to the step or turn at which the journal gave it whole.
	earlier []agent.Message
	// later is what came after that, in order.
	later []func() []agent.Message
}

// Turn is an agent's work on one task.
type Turn struct {
	// Agent is its id in the recording.
	Agent, Task string
	Steps       []*Step
	// End is nil for a turn that was cut off.
	End        *journal.Outcome
	occurrence int
}

// Step is a reply, with what became of its calls.
type Step struct {
	Reply agent.Reply
	Calls map[string]*Call
}

// Call is what the journal has of one call.
type Call struct {
	Started bool
	// Result is nil for a call that was cut off.
	Result    *journal.ToolResult
	Subagents []*Turn
}

// ErrNoTask marks a run with nothing to resume or replay.
var ErrNoTask = errors.New("gave no task to a model")

// Load reads the journal at path.
func Load(path string) (*Run, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, turns := &Run{Tasks: map[int]*journal.MapTask{}}, map[string]*Turn{}
	for event, err := range journal.Events(file) {
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w; give a run's events.jsonl, or what --json printed", path, err)
		}
		if start, ok := event.(*journal.RunStart); ok && r.Start != nil {
			return nil, fmt.Errorf("%s holds more than one run; give one run's events", path)
		} else if ok {
			r.Start = start
		}
		r.add(event, turns)
	}
	if r.Start == nil {
		return nil, fmt.Errorf("%s has no run.start event; give a run's events.jsonl, or what --json printed", path)
	}
	if len(r.Turns) == 0 && r.Map == nil {
		return nil, fmt.Errorf("run %s %w; choose another run", r.Start.Run, ErrNoTask)
	}
	return r, nil
}

// add files an event under the current turn of its agent.
func (r *Run) add(event journal.Event, turns map[string]*Turn) {
	id := event.Head().Agent
	turn, isRoot := turns[id], id == journal.Root
	if turn == nil {
		turn = &Turn{}
	}
	switch e := event.(type) {
	case *journal.AgentStart:
		if isRoot {
			r.FirstState, r.State = e.State, e.State
		} else if parent := turns[e.Parent]; parent != nil {
			turns[id] = &Turn{Agent: id, Task: e.Task, occurrence: e.Occurrence}
			call := parent.call(e.Call)
			call.Subagents = append(call.Subagents, turns[id])
		}
	case *journal.TurnStart:
		turns[id] = &Turn{Agent: id, Task: e.Task}
		r.Turns = append(r.Turns, turns[id])
		if e.Task != "" {
			r.later = append(r.later, func() []agent.Message { return []agent.Message{{Role: agent.RoleUser, Text: e.Task}} })
		}
	case *journal.History:
		if isRoot {
			r.earlier, r.later = e.Messages, nil
		}
	case *journal.ModelReply:
		if e.Summary {
			break
		}
		step := &Step{Reply: e.Reply, Calls: map[string]*Call{}}
		for _, call := range e.Message.Calls {
			step.Calls[call.ID] = &Call{}
		}
		if turn.Steps = append(turn.Steps, step); isRoot {
			r.later = append(r.later, step.messages)
		}
	case *journal.CommandStart:
		turn.call(e.Call).Started = e.Decision != journal.DecisionRefused
	case *journal.CommandEnd:
		if isRoot && e.State != nil {
			r.State = *e.State
		}
	case *journal.ToolResult:
		turn.call(e.Call).Result = e
	case *journal.Changes:
		if isRoot && e.Fate == journal.FateKept {
			r.Kept = e
		}
	case *journal.MapStart:
		r.Map = e
	case *journal.MapTask:
		r.Tasks[e.Index] = e
	case *journal.AgentEnd:
		turn.End = &e.Outcome
	case *journal.TurnEnd:
		turn.End = &e.Outcome
	}
}

// call returns a call of the newest step. One that the step does not have belongs to nothing.
func (t *Turn) call(id string) *Call {
	if len(t.Steps) > 0 {
		if call := t.Steps[len(t.Steps)-1].Calls[id]; call != nil {
			return call
		}
	}
	return &Call{}
}
