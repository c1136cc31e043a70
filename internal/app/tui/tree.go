package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/journal"
)

const (
	// keptEnded is more finished agents than a window shows. Earlier ones are only counted.
	keptEnded = 64
	// keptText and keptLine are more bytes of the root's text, and of a task or a command, than a window shows.
	keptText, keptLine = 8 << 10, 1 << 10
)

// agentTree is the state of a run. It is not safe for concurrent use.
type agentTree struct {
	root  *node
	nodes map[string]*node
	// ended holds the finished subagents, the latest last.
	ended []*node
	// active is set during a turn or a map.
	active bool
	// tasks is the size of a map.
	tasks, done, failed int
	usage               agent.Usage
	text                string
}

// node is an agent, or a service of one.
type node struct {
	id, task string
	parent   *node
	children []*node
	service  bool
	// command is the one that runs now.
	command      string
	status       journal.Status
	tokens       int
	began, ended time.Time
}

// newAgentTree returns the tree of a run that has not begun.
func newAgentTree() *agentTree {
	root := &node{id: journal.Root}
	return &agentTree{root: root, nodes: map[string]*node{root.id: root}}
}

// AddText takes the next piece of the root's reply.
func (t *agentTree) AddText(delta string) {
	if t.text += delta; len(t.text) > 2*keptText {
		t.text = strings.ToValidUTF8(t.text[len(t.text)-keptText:], "")
	}
}

// Add takes the run's next event.
func (t *agentTree) Add(event journal.Event) {
	head := event.Head()
	if e, ok := event.(*journal.AgentStart); ok && e.Depth > 0 {
		t.attach(head.Agent, e.Parent, &node{id: head.Agent, task: rowText(e.Task), began: head.Time})
		// A map's tree waits for its first agent, so that it is not drawn over the pull of an image.
		t.active = t.active || t.tasks > 0
	}
	n := t.nodes[head.Agent]
	if n == nil {
		return
	}
	switch e := event.(type) {
	case *journal.TurnStart:
		t.forget(0)
		t.active, t.done, t.failed, t.text = true, 0, 0, ""
		n.task, n.command, n.began = cmp.Or(rowText(e.Task), "the task of the resumed run"), "", head.Time
	case *journal.MapStart:
		t.tasks, n.task, n.began = len(e.Tasks), "map of "+format.Plural(len(e.Tasks), "task"), head.Time
	case *journal.TurnEnd, *journal.RunEnd:
		t.active, t.tasks = false, 0
	case *journal.ModelReply:
		t.usage, n.tokens = t.usage.Plus(e.Usage), n.tokens+e.Usage.TotalTokens
		// A last reply is the answer, which stays in sight until it is printed.
		if n == t.root && len(e.Message.Calls) > 0 {
			t.text = ""
		}
	case *journal.Notice:
		// A retry voids the text so far.
		if n == t.root {
			t.text = ""
		}
	case *journal.CommandStart:
		switch {
		case e.Decision == journal.DecisionRefused:
		case e.Service != "":
			t.attach(n.id+"/"+e.Service, n.id, &node{id: rowText(e.Service), service: true, command: rowText(e.Command), began: head.Time})
		default:
			n.command = rowText(e.Command)
		}
	case *journal.CommandEnd:
		if e.Service != "" {
			t.detach(n.id + "/" + e.Service)
		} else {
			n.command = ""
		}
	case *journal.AgentEnd:
		n.status, n.command, n.ended = e.Status, "", head.Time
		if e.Status == journal.StatusOK {
			t.done++
		} else {
			t.failed++
		}
		t.ended = append(t.ended, n)
		t.forget(keptEnded)
	}
}

func (t *agentTree) attach(key, parent string, n *node) {
	t.detach(key)
	if n.parent = t.nodes[parent]; n.parent == nil {
		n.parent = t.root
	}
	// Agents that start together arrive in any order. Their ids differ in the last number alone.
	at := slices.IndexFunc(n.parent.children, func(other *node) bool {
		return !n.service && !other.service && cmp.Or(len(other.id)-len(n.id), strings.Compare(other.id, n.id)) > 0
	})
	if at < 0 {
		at = len(n.parent.children)
	}
	t.nodes[key], n.parent.children = n, slices.Insert(n.parent.children, at, n)
}

func (t *agentTree) detach(key string) {
	if n := t.nodes[key]; n != nil && n != t.root {
		delete(t.nodes, key)
		n.parent.children = slices.DeleteFunc(n.parent.children, func(child *node) bool { return child == n })
	}
}

func (t *agentTree) forget(keep int) {
	for ; len(t.ended) > keep; t.ended = t.ended[1:] {
		t.detach(t.ended[0].id)
	}
}

// waits reports whether a subagent of n is at work.
func (n *node) waits() bool {
	return slices.ContainsFunc(n.children, func(child *node) bool { return !child.service && child.status == "" })
}

func rowText(text string) string {
	text = strings.TrimSpace(text)
	return format.Safe(strings.Join(strings.Fields(strings.ToValidUTF8(text[:min(len(text), keptLine)], "")), " "))
}
