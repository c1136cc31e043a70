// Package transcript reads a journal back as a tree of agents.
//
// A Tree takes events one at a time and says which agent and which command each belongs to. It keeps no output, so a
// display or a log can follow a run of any length. Load builds on it and keeps every turn, step and call, to resume a
// run or to replay it.
package transcript

import (
	"slices"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// Tree is the state of a run after the events added so far. It accepts any sequence of events, since a journal may
// be damaged or cut off. It is not safe for concurrent use.
type Tree struct {
	// Start and End are nil until their events are added.
	Start *journal.RunStart
	End   *journal.RunEnd
	Root  *Agent
	// Last is the time of the latest event.
	Last time.Time
	// Usage adds up the replies of all agents. Unlike End.Usage, it lacks the replies that broke off.
	Usage agent.Usage
	// Commands counts the commands that were started, and Refused the others.
	Subagents, Commands, Refused int
	// Step is the root's current step, as `undo --to` counts them.
	Step int

	agents map[string]*Agent
	// stepsBefore counts the root's steps before its current piece of work.
	stepsBefore int
}

// Agent is the root or a subagent.
type Agent struct {
	ID string
	// Parent is nil for the root, and for an agent whose start is not in the journal.
	Parent *Agent
	// Children are in the order of their starts.
	Children []*Agent
	// Task and Began are set for a subagent. Status and Ended are set once it has ended.
	Task         string
	Status       journal.Status
	Began, Ended time.Time
	// Usage adds up the agent's own replies.
	Usage agent.Usage
	// Running holds its commands and services that have started and not ended, oldest first.
	Running []*journal.CommandStart

	// awaitingResult is its latest command, other than a service, until the result of that call is added.
	awaitingResult *journal.CommandStart
}

// Place is where an event belongs in a Tree.
type Place struct {
	// Agent is never nil.
	Agent *Agent
	// Command is the start of the command that the event starts, ends or gives the result of, or else nil.
	Command *journal.CommandStart
}

// NewTree returns the Tree of a run that has not begun.
func NewTree() *Tree {
	root := &Agent{ID: journal.Root}
	return &Tree{Root: root, agents: map[string]*Agent{root.ID: root}}
}

// Add takes the run's next event and returns its place.
func (t *Tree) Add(event journal.Event) Place {
	head := event.Head()
	if head.Time.After(t.Last) {
		t.Last = head.Time
	}
	a := t.agents[head.Agent]
	if a == nil {
		a = &Agent{ID: head.Agent}
	}
	var command *journal.CommandStart
	switch e := event.(type) {
	case *journal.RunStart:
		t.Start = e
	case *journal.RunEnd:
		t.End = e
	case *journal.AgentStart:
		if a != t.Root {
			a = t.startSubagent(e)
		}
	case *journal.AgentEnd:
		a.Status, a.Ended = e.Status, e.Time
	case *journal.ModelReply:
		t.Usage, a.Usage = t.Usage.Plus(e.Usage), a.Usage.Plus(e.Usage)
		if a == t.Root {
			t.Step = e.Step
		}
	case *journal.Shell:
		t.Step = e.Step
	case *journal.Snapshot:
		if e.At == journal.AtStart {
			t.stepsBefore = e.Step
		}
	case *journal.CommandStart:
		t.startCommand(a, e)
		// The call of a model that runs outside nestbox has no reply to number it.
		if e.Call != "" && a == t.Root {
			t.Step = max(t.Step, t.stepsBefore+1)
		}
		command = e
	case *journal.CommandEnd:
		command = a.endCommand(e.Call, e.Service)
	case *journal.MCPCall:
		calls := func(c *journal.CommandStart) bool { return c.Call == e.Call && c.Service == "" }
		if i := slices.IndexFunc(a.Running, calls); i >= 0 {
			command = a.Running[i]
		}
	case *journal.ToolResult:
		if a.awaitingResult != nil && a.awaitingResult.Call == e.Call {
			command, a.awaitingResult = a.awaitingResult, nil
		}
	}
	return Place{Agent: a, Command: command}
}

// startSubagent puts a subagent whose parent is not in the tree below the root.
func (t *Tree) startSubagent(e *journal.AgentStart) *Agent {
	parent := t.agents[e.Parent]
	if parent == nil || parent.Parent == nil {
		parent = t.Root
	}
	a := &Agent{ID: e.Agent, Parent: parent, Task: e.Task, Began: e.Time}
	parent.Children = append(parent.Children, a)
	t.agents[a.ID] = a
	t.Subagents++
	return a
}

func (t *Tree) startCommand(a *Agent, e *journal.CommandStart) {
	if e.Decision == journal.DecisionRefused {
		t.Refused++
		return
	}
	t.Commands++
	// The command's end must find it even if the agent's start is missing.
	t.agents[a.ID] = a
	// An earlier command of the same call and service has lost its end.
	a.endCommand(e.Call, e.Service)
	a.Running = append(a.Running, e)
	if e.Service == "" {
		a.awaitingResult = e
	}
}

// endCommand removes a running command and returns it, or returns nil.
func (a *Agent) endCommand(call, service string) *journal.CommandStart {
	for i, command := range a.Running {
		if command.Call == call && command.Service == service {
			a.Running = slices.Delete(a.Running, i, i+1)
			return command
		}
	}
	return nil
}

// Forget takes a subagent that has ended out of the tree, to free its memory. The totals still count it, and a
// command that it left running is still paired with its end.
func (t *Tree) Forget(a *Agent) {
	if a.Parent != nil {
		a.Parent.Children = slices.DeleteFunc(a.Parent.Children, func(child *Agent) bool { return child == a })
	}
	if a != t.Root && t.agents[a.ID] == a && len(a.Running) == 0 {
		delete(t.agents, a.ID)
	}
}
