package transcript

import (
	"errors"
	"fmt"
	"os"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// Run is what a resume or a replay needs of a journal. A file may come from anywhere, so nothing in it grants a
// permission.
type Run struct {
	Start *journal.RunStart
	// Turns are the root's.
	Turns []*Turn
	// State is the root's last working directory and environment.
	State journal.State
	// Sandbox is nil for a run that failed before it had one.
	Sandbox *journal.SandboxReady
	// Environment is nil for a run without one.
	Environment *journal.Environment
	// Kept is the last change set of a review.
	Kept *journal.Changes
	// IgnoreRules is the tree of its ignore rules, or "".
	IgnoreRules string
	// Protected is the tree whose protected paths the root was stopped before it could put back, or "".
	Protected string
	// Map is the run's last map, if it has one. Tasks holds, by index, the last event of each of that map's tasks
	// whose work is over. The id of a task's agent is that event's Agent.
	Map   *journal.MapStart
	Tasks map[int]*journal.MapTask
	// Branch is the last state of the root's branch, if it has one. Tips holds, by their names, the commits that the
	// run has put on branches.
	Branch *journal.Branch
	Tips   map[string]string
	// Unrunnable is set by LoadToResume and MoveMap. It says, by index, why a task cannot be run as it was written.
	Unrunnable map[int]string
	// Images holds the pictures that the events name, unless the journal has been copied without them.
	Images journal.Images
	conversation

	firstState journal.State
	// moved is set by LoadToResume and MoveMap.
	moved paths
	// rows holds the work on the map's tasks, by their indexes.
	rows       map[int]row
	unfinished unfinished
	// history is the root's conversation as the journal last gave it whole, and since is what followed, in order.
	history []agent.Message
	since   []historyItem
}

// Turn is an agent's work on one task.
type Turn struct {
	// Agent is its id in the recording.
	Agent, Task string
	Images      []agent.Image
	Steps       []*Step
	// End is nil for a turn that was cut off.
	End        *journal.Outcome
	occurrence int
	additions  journal.Additions
	steering   []steering
	// own stands for the script of an agent that has no steps, and holds the subagents that it started.
	own Call
	checking
}

// Step is a reply, with what became of its calls.
type Step struct {
	Reply agent.Reply
	Calls map[string]*Call
	// redacted says that a call held a secret.
	redacted bool
}

// Call is what the journal has of one tool call.
type Call struct {
	Started bool
	// Declined is why the command did not run, if the user refused it.
	Declined string
	// Stopped is the end of a command that did not end by itself.
	Stopped *journal.CommandEnd
	// Result is nil for a call that was cut off.
	Result    *journal.ToolResult
	Subagents []*Turn
}

// ErrNoTask marks a run with nothing to resume or replay.
var ErrNoTask = errors.New("gave no task to a model")

// Load reads the journal at path.
func Load(path string) (*Run, error) {
	r, err := read(path)
	if err == nil && len(r.Turns) == 0 && r.Map == nil && !r.idle {
		return nil, fmt.Errorf("run %s %w; choose another run", r.Start.Run, ErrNoTask)
	}
	return r, err
}

func read(path string) (*Run, error) {
	const hint = "give a run's events.jsonl, or what --json printed"
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := &Run{Tasks: map[int]*journal.MapTask{}, Tips: map[string]string{}, rows: map[int]row{}}
	l := &loader{Run: r, tree: NewTree(), turns: map[*Agent]*Turn{}}
	for event, err := range journal.Events(file) {
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w; %s", path, err, hint)
		}
		if _, ok := event.(*journal.RunStart); ok && l.Start != nil {
			return nil, fmt.Errorf("%s holds more than one run; give one run's events", path)
		}
		l.add(event)
	}
	if l.Start == nil {
		return nil, fmt.Errorf("%s has no run.start event; %s", path, hint)
	}
	l.Images = journal.ImagesOf(path)
	return l.Run, nil
}

// loader builds a Run by giving the agents of a Tree their turns, steps and calls.
type loader struct {
	*Run
	tree *Tree
	// turns holds each agent's latest turn.
	turns map[*Agent]*Turn
	// exchange is the one that is open, or nil. filesEnded is set once its last snapshot has been taken.
	exchange   *Exchange
	filesEnded bool
}

func (l *loader) add(event journal.Event) {
	a := l.tree.Add(event).Agent
	turn, isRoot := l.turns[a], a == l.tree.Root
	if turn == nil {
		// What happens outside any turn cannot be replayed and is not kept.
		turn = &Turn{}
	}
	if isRoot {
		l.addConversation(event)
	}
	switch e := event.(type) {
	case *journal.RunStart:
		// A map has no event for its root agent.
		l.Start, l.State.Dir = e, e.Dir
	case *journal.AgentStart:
		if isRoot {
			l.firstState, l.State = e.State, e.State
		} else if parent := l.turns[a.Parent]; parent != nil {
			l.turns[a] = &Turn{Agent: a.ID, Task: e.Task, occurrence: e.Occurrence}
			call := parent.call(len(parent.Steps), e.Call)
			call.Subagents = append(call.Subagents, l.turns[a])
		}
	case *journal.AgentLost:
		if e.Again && !isRoot {
			turn.Steps, turn.own, turn.results = nil, Call{}, nil
		}
	case *journal.TurnStart:
		l.turns[a] = &Turn{Agent: a.ID, Task: e.Task, Images: e.Images, additions: e.Additions}
		l.Turns, l.Actions = append(l.Turns, l.turns[a]), append(l.Actions, &Action{Turn: l.turns[a]})
	case *journal.ModelReply:
		if e.Summary {
			break
		}
		step := newStep(e.Reply)
		step.redacted = e.Redacted
		turn.Steps = append(turn.Steps, step)
		if isRoot {
			l.addRootStep(step)
		}
	case *journal.CommandStart:
		turn.call(len(turn.Steps), e.Call).Started = e.Decision != journal.DecisionRefused
		if e.Decision == journal.DecisionRefused && e.By == journal.ByUser && e.Service == "" && !e.Check {
			turn.call(len(turn.Steps), e.Call).Declined = e.Why
		}
	case *journal.CommandEnd:
		if e.Error != "" && e.Service == "" {
			turn.call(len(turn.Steps), e.Call).Stopped = e
		}
		if isRoot && e.State != nil {
			l.State = *e.State
		}
	case *journal.ToolResult:
		turn.call(len(turn.Steps), e.Call).Result = e
	case *journal.Changes:
		if isRoot && (e.Fate == journal.FateKept || e.Fate == journal.FateBranched) {
			l.Kept = e
		}
	case *journal.SandboxReady:
		l.Sandbox = e
	case *journal.Environment:
		l.Environment = e
	case *journal.Branch:
		l.Branch = e
	case *journal.Refs:
		l.addTips(e)
	case *journal.IgnoreRules:
		l.IgnoreRules = e.Tree
	case *journal.MapStart:
		l.Map, l.Tasks, l.rows = e, map[int]*journal.MapTask{}, map[int]row{}
		// The tasks' agents are its subagents.
		l.turns[a] = &Turn{}
	case *journal.MapTask:
		l.addTask(e, l.turns[a])
	case *journal.AgentEnd:
		turn.End = &e.Outcome
	case *journal.TurnEnd:
		turn.End = &e.Outcome
	}
	l.addCheck(a, event)
	l.unfinished.add(a, event)
}

func (l *loader) addRootStep(step *Step) {
	l.since = append(l.since, historyItem{step: step})
	l.say(historyItem{step: step})
}

func newStep(reply agent.Reply) *Step {
	step := &Step{Reply: reply, Calls: map[string]*Call{}}
	for _, call := range reply.Message.Calls {
		step.Calls[call.ID] = &Call{}
	}
	return step
}

// call returns a call of a step, counted from 1, or before the first step the turn's own. If there is none, it returns
// an empty Call that belongs to nothing.
func (t *Turn) call(step int, id string) *Call {
	if step == 0 && id == "" {
		return &t.own
	}
	if step > 0 {
		if call := t.Steps[step-1].Calls[id]; call != nil {
			return call
		}
	}
	return &Call{}
}
