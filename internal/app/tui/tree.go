package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

const (
	// keptEnded is more finished agents than a window shows. Earlier ones are only counted.
	keptEnded = 64
	// keptText and keptLine are more bytes of the root's text, and of a task or a command, than a window shows.
	keptText, keptLine = 8 << 10, 1 << 10
)

// agentTree is what the live display knows of a run. It is not safe for concurrent use.
type agentTree struct {
	run *transcript.Tree
	// ended holds the finished subagents that are still in run, the latest last.
	ended []*transcript.Agent

	// active is set during a turn or a map, and mapping during a map.
	active, mapping bool
	// task, began, done and failed are those of the current turn or map.
	task         string
	began        time.Time
	done, failed int
	// text is the root's reply so far.
	text string
}

func newAgentTree() *agentTree { return &agentTree{run: transcript.NewTree()} }

// addText takes the next piece of the root's reply.
func (t *agentTree) addText(delta string) {
	t.text += delta
	if len(t.text) > 2*keptText {
		t.text = strings.ToValidUTF8(t.text[len(t.text)-keptText:], "")
	}
}

// add takes the run's next event.
func (t *agentTree) add(event journal.Event) {
	a := t.run.Add(event).Agent
	isRoot := a == t.run.Root
	switch e := event.(type) {
	case *journal.TurnStart:
		t.begin(cmp.Or(strings.TrimSpace(e.Task), "the task of the resumed run"), e.Time)
		t.active, t.mapping = true, false
	case *journal.MapStart:
		t.begin("map of "+format.Plural(len(e.Tasks), "task"), e.Time)
		t.mapping = true
	case *journal.AgentStart:
		// A map's tree waits for its first agent, so that it is not drawn over the pull of an image.
		t.active = t.active || t.mapping && !isRoot
	case *journal.TurnEnd, *journal.RunEnd:
		t.active, t.mapping = false, false
	case *journal.ModelReply:
		// A last reply is the answer, which stays in sight until it is printed.
		if isRoot && len(e.Message.Calls) > 0 {
			t.text = ""
		}
	case *journal.Notice, *journal.CheckResult:
		// After a retry or a check the text starts again.
		if isRoot {
			t.text = ""
		}
	case *journal.AgentEnd:
		if e.Status == journal.StatusOK {
			t.done++
		} else if e.Status != journal.StatusSuperseded {
			t.failed++
		}
		t.ended = append(t.ended, a)
		t.forget(keptEnded)
	}
}

// begin clears what is left of the turn or map before.
func (t *agentTree) begin(task string, at time.Time) {
	t.forget(0)
	t.task, t.began, t.done, t.failed, t.text = task, at, 0, 0, ""
}

// forget drops all but the latest finished subagents.
func (t *agentTree) forget(keep int) {
	dropped := max(len(t.ended)-keep, 0)
	for _, a := range t.ended[:dropped] {
		t.run.Forget(a)
	}
	t.ended = slices.Delete(t.ended, 0, dropped)
}

// node is a candidate for a row of one frame: an agent, or a service of one.
type node struct {
	id, task string
	parent   *node
	children []*node
	service  bool
	// command is the one that is running, and checking says that it is a check.
	command      string
	checking     bool
	status       journal.Status
	tokens       int
	began, ended time.Time
}

// nodes returns the root's node, with all others below it.
func (t *agentTree) nodes() *node {
	root := agentNode(t.run.Root, nil)
	root.task, root.began = t.task, t.began
	return root
}

func agentNode(a *transcript.Agent, parent *node) *node {
	n := &node{
		id: a.ID, task: a.Task, parent: parent, status: a.Status, tokens: a.Usage.TotalTokens,
		began: a.Began, ended: a.Ended,
	}
	for _, child := range a.Children {
		n.children = append(n.children, agentNode(child, n))
	}
	// Agents that start together arrive in any order.
	slices.SortFunc(n.children, func(a, b *node) int { return journal.CompareIDs(a.id, b.id) })
	for _, c := range a.Running {
		if c.Service == "" {
			n.command, n.checking = c.Command, c.Check
			continue
		}
		// A service goes below all that started before it.
		at := len(n.children)
		for at > 0 && n.children[at-1].began.After(c.Time) {
			at--
		}
		service := &node{id: rowText(c.Service), parent: n, service: true, command: c.Command, began: c.Time}
		n.children = slices.Insert(n.children, at, service)
	}
	return n
}

// waits reports whether a subagent of n is at work.
func (n *node) waits() bool {
	return slices.ContainsFunc(n.children, func(child *node) bool { return !child.service && child.status == "" })
}

// rowText returns the beginning of a text, on one line and safe for a terminal.
func rowText(text string) string {
	text = strings.TrimSpace(text)
	return format.Safe(strings.Join(strings.Fields(strings.ToValidUTF8(text[:min(len(text), keptLine)], "")), " "))
}
