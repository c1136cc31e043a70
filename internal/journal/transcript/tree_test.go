package transcript

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

const root = journal.Root

// by makes an event that of the given agent.
func by[E journal.Event](id string, event E) E {
	event.Head().Agent = id
	return event
}

func outline(a *Agent) string {
	text := a.ID
	for _, child := range a.Children {
		text += "(" + outline(child) + ")"
	}
	return text
}

func TestSubagentsHangBelowTheirParents(t *testing.T) {
	tree := NewTree()
	for _, event := range []journal.Event{
		by(root, &journal.AgentStart{}),
		by("2", &journal.AgentStart{Parent: root}),
		by("1", &journal.AgentStart{Parent: root}),
		by("2.1", &journal.AgentStart{Parent: "2"}),
		by("7", &journal.CommandStart{}),
		by("7.1", &journal.AgentStart{Parent: "7"}),
		by("8.1", &journal.AgentStart{Parent: "8"}),
		by("9", &journal.AgentStart{Parent: "9"}),
	} {
		tree.Add(event)
	}
	if got, want := outline(tree.Root), "root(2(2.1))(1)(7.1)(8.1)(9)"; got != want || tree.Subagents != 6 {
		t.Errorf("got %s with %d subagents, want %s", got, tree.Subagents, want)
	}
}

func TestAnAgentHasItsTimesStatusAndUsage(t *testing.T) {
	tree := NewTree()
	at := func(id string, second int64) journal.Header {
		return journal.Header{Agent: id, Time: time.Unix(second, 0)}
	}
	reply := agent.Reply{Usage: agent.Usage{TotalTokens: 5}}
	a := tree.Add(&journal.AgentStart{Header: at("1", 1), Task: "task"}).Agent
	tree.Add(&journal.ModelReply{Header: at("1", 2), Reply: reply})
	tree.Add(&journal.AgentEnd{Header: at("1", 4), Outcome: journal.Outcome{Status: journal.StatusBudget}})
	tree.Add(&journal.ModelReply{Header: at(root, 3), Reply: reply})
	got := fmt.Sprintln(a.Task, a.Status, a.Ended.Sub(a.Began), a.Usage.TotalTokens, tree.Usage.TotalTokens)
	if want := "task budget 3s 5 10\n"; got != want || tree.Last.Unix() != 4 {
		t.Errorf("got %q, want %q; the last event was at %d", got, want, tree.Last.Unix())
	}
}

func TestEndsAndResultsFindTheirCommands(t *testing.T) {
	first := by(root, &journal.CommandStart{Call: "a"})
	service := by(root, &journal.CommandStart{Call: "a", Service: "web"})
	refused := by(root, &journal.CommandStart{Call: "b", Decision: journal.DecisionRefused})
	lostEnd, again := by("1", &journal.CommandStart{Call: "a"}), by("1", &journal.CommandStart{Call: "a"})
	tree := NewTree()
	for i, step := range []struct {
		event journal.Event
		want  *journal.CommandStart
	}{
		{first, first}, {service, service}, {lostEnd, lostEnd}, {again, again},
		{by(root, &journal.CommandEnd{Call: "other"}), nil},
		{by(root, &journal.CommandEnd{Call: "a"}), first},
		{by(root, &journal.CommandEnd{Call: "a"}), nil},
		{by(root, &journal.ToolResult{Call: "other"}), nil},
		{by(root, &journal.ToolResult{Call: "a"}), first},
		{by(root, &journal.ToolResult{Call: "a"}), nil},
		{refused, refused},
		{by(root, &journal.CommandEnd{Call: "b"}), nil},
		{by(root, &journal.ToolResult{Call: "b"}), nil},
		{by("1", &journal.CommandEnd{Call: "a"}), again},
		{by("1", &journal.CommandEnd{Call: "a"}), nil},
		{by(root, &journal.CommandEnd{Call: "a", Service: "web"}), service},
	} {
		if at := tree.Add(step.event); at.Command != step.want || at.Agent.ID != step.event.Head().Agent {
			t.Errorf("event %d belongs to %+v of %s", i, at.Command, at.Agent.ID)
		}
	}
	if tree.Commands != 4 || tree.Refused != 1 || len(tree.Root.Running) != 0 {
		t.Errorf("%d started, %d refused, %d running", tree.Commands, tree.Refused, len(tree.Root.Running))
	}
}

func TestForgetLeavesOnlyTheTotalsAndRunningCommands(t *testing.T) {
	tree := NewTree()
	service := by("2", &journal.CommandStart{Service: "web"})
	for _, id := range []string{"1", "2"} {
		tree.Add(by(id, &journal.AgentStart{Parent: root}))
	}
	tree.Add(service)
	for _, id := range []string{"1", "2"} {
		tree.Forget(tree.Add(by(id, &journal.AgentEnd{})).Agent)
		tree.Add(by(id, &journal.MapTask{}))
	}
	if outline(tree.Root) != root || tree.agents["1"] != nil || tree.Subagents != 2 {
		t.Errorf("the tree is %s, knows %v and counts %d", outline(tree.Root), tree.agents, tree.Subagents)
	}
	if tree.Add(by("2", &journal.CommandEnd{Service: "web"})).Command != service {
		t.Error("the end of a forgotten agent's service has no start")
	}
}

func TestATreeKeepsNoOutput(t *testing.T) {
	tree := NewTree()
	var outputs []weak.Pointer[byte]
	output := func() string {
		text := strings.Repeat("x", 1<<10)
		outputs = append(outputs, weak.Make(unsafe.StringData(text)))
		return text
	}
	tree.Add(by("1", &journal.AgentStart{Parent: root, System: output()}))
	tree.Add(by("1", &journal.ModelReply{Reply: agent.Reply{Message: agent.Message{Text: output()}}}))
	tree.Add(by("1", &journal.CommandStart{Command: output()}))
	tree.Add(by("1", &journal.CommandEnd{Output: output()}))
	tree.Add(by("1", &journal.ToolResult{Text: output()}))
	tree.Add(by("1", &journal.AgentEnd{Outcome: journal.Outcome{Answer: output()}}))
	runtime.GC()
	for i, text := range outputs {
		if text.Value() != nil {
			t.Errorf("the text of event %d is still in memory", i)
		}
	}
	runtime.KeepAlive(tree)
}
